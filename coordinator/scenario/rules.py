"""What no single key can tell: keys that contradict each other, and keys that nothing will read."""

from collections.abc import Collection, Iterator
from itertools import combinations, pairwise

from attrs import evolve

from coordinator.scenario.derived import (
    baseline_kind,
    methods_of,
    pressures,
    sides_of,
)
from coordinator.scenario.global_variables import GLOBAL, lasting_harm
from coordinator.scenario.keys import KEYS, SESSION, SIDES, VARY
from coordinator.scenario.model import OF_VARIANTS, Scenario, TargetSettings, Variant
from coordinator.scenario.queries.analytics import ANALYTICS
from coordinator.scenario.queries.declarations import lanes_of, statement_ids_of
from coordinator.scenario.queries.rules import Conflict, query_conflicts
from coordinator.scenario.row_keys import ALL, LIMIT_KEYS, LIMITED, TYPES_CURE, by_type
from coordinator.scenario.sweep_rules import sweep_conflicts
from coordinator.scenario.urls import parse_url
from coordinator.scenario.workers import most_local_workers
from shared.base.phrases import counted
from shared.workload.profiles import PROFILES, Skew

_TLS_FILES = ("target.tls_ca", "target.tls_cert", "target.tls_key")
_OF_A_BUCKET = ("object_store.region", "object_store.addressing")
_ONLY_FOR_TIDB = (
    "prepare.global_sort",
    *(f"object_store.{start}" for start in ("server_", "provider", "role_arn", "external_id")),
)
_FOR_PD = ("baseline.pd", "baseline.balance_timeout", "baseline.extra_args")  # After any restore.
_OF_SESSIONS = ("pressure.concurrency", "pressure.max_concurrency")


def conflicts(scenario: Scenario) -> Iterator[Conflict]:
    for rules in (
        _target,
        _socket,
        _replicas,
        _store,
        _pressure,
        _workload,
        _schema,
        _events,
        _globals,
        _fleet,
        sweep_conflicts,
    ):
        yield from rules(scenario)
    for keys, cure in query_conflicts(scenario):
        yield _on_any_side(*keys), cure


def cases_behind(scenario: Scenario) -> dict[Conflict, list[str]]:
    """The names of the sweep's cases that bring each conflict about."""
    cells: dict[str, list[Variant]] = {}
    for _, cell in sides_of(scenario) if scenario.sweep.cases and scenario.sweep.cells else ():
        cells.setdefault(cell.name, []).append(cell)
    found: dict[Conflict, list[str]] = {}
    for name, own in cells.items():
        alone = evolve(scenario, sweep=evolve(scenario.sweep, cells=tuple(own)))
        for conflict in dict.fromkeys(conflicts(alone)):
            found.setdefault(conflict, []).append(name)
    set_by_cases = {key for case in scenario.sweep.cases for key in case}
    return {
        (keys, cure): names
        for (keys, cure), names in found.items()
        if len(names) < len(cells) or set_by_cases.intersection(keys)
    }


def _target(scenario: Scenario) -> Iterator[Conflict]:
    target = scenario.target
    asks_for_tls = target.tls in ("required", "verify")
    files = zip(_TLS_FILES, (target.tls_ca, target.tls_cert, target.tls_key), strict=True)
    for key, path in files:
        if path and not asks_for_tls:
            yield (key, "target.tls"), 'To use that file, set target.tls to "required" or "verify".'
    if bool(target.tls_cert) != bool(target.tls_key):
        yield _TLS_FILES[1:], "Give target.tls_cert and target.tls_key together."
    methods = methods_of(scenario)
    if scenario.prepare.import_executor not in (None, *methods.executors):
        cure = "That executor is for another kind of server. Leave prepare.import_executor out."
        yield ("prepare.import_executor", "target.url"), cure
    if scenario.baseline.kind == "template" != methods.usual_baseline:
        cure = "Only PostgreSQL has template databases. Leave baseline.kind out."
        yield ("baseline.kind", "target.url"), cure
    if target.url:
        if baseline_kind(scenario) == "files":
            cure = 'Only the private MariaDB\'s files can be copied. Set baseline.kind to "reload".'
            yield ("baseline.kind", "target.url"), cure
        return
    tidb_only = "This needs TiDB, and the target is the private MariaDB. Set target.url."
    if asks_for_tls:
        yield ("target.tls", "target.url"), "The private MariaDB has no TLS. Set target.url."
    if scenario.prepare.import_executor == "tidb_import_into_file":
        yield ("prepare.import_executor", "target.url"), tidb_only
    if baseline_kind(scenario) == "br":
        yield ("baseline.kind", "baseline.pd", "target.url"), tidb_only
    if _admits_other_machines(scenario):
        cure = "Other machines cannot reach the private MariaDB. Set target.url."
        yield ("fleet.listen", "target.url"), cure


def _admits_other_machines(scenario: Scenario) -> bool:
    listen = scenario.fleet.listen
    return bool(listen and not listen.startswith(("tcp://127.", "tcp://[::1]")))


def _socket(scenario: Scenario) -> Iterator[Conflict]:
    target = scenario.target
    if not target.socket:
        return
    if [parse_url(url).host for url in target.url] not in (["localhost"], ["127.0.0.1"], ["::1"]):
        cure = "Give the user and the database in one target.url, with localhost as its host."
        yield ("target.socket", "target.url"), cure
    if target.tls in ("required", "verify"):
        yield ("target.socket", "target.tls"), "A Unix socket needs no TLS. Leave one of them out."
    if _admits_other_machines(scenario):
        cure = "Other machines cannot reach a Unix socket. Leave target.socket out."
        yield ("target.socket", "fleet.listen"), cure


def _replicas(scenario: Scenario) -> Iterator[Conflict]:
    target, keys = scenario.target, ("target.read_url", "target.url")
    if not target.read_url:
        return
    if not target.url:
        yield keys, "The private MariaDB has no replica. Set target.url to the primary."
    elif (name := parse_url(target.url[0]).database) != parse_url(target.read_url[0]).database:
        yield keys, f"A replica holds the primary's database. End each URL with /{name}."


def _store(scenario: Scenario) -> Iterator[Conflict]:
    store, baseline = scenario.object_store, scenario.baseline
    if not (store.uri or baseline.storage_uri):
        for name in ("endpoint", "server_endpoint"):
            if getattr(store, name):
                keys = (f"object_store.{name}", "object_store.uri", "baseline.storage_uri")
                yield keys, "No bucket is named. Set object_store.uri to s3://bucket/prefix."
    if store.external_id and not store.role_arn:
        cure = "An external id goes with a role. Set object_store.role_arn, or leave the id out."
        yield ("object_store.external_id", "object_store.role_arn"), cure
    if store.role_arn and store.server_credentials != "own":
        cure = 'With a role, TiDB needs no keys. Set object_store.server_credentials = "own".'
        yield ("object_store.role_arn", "object_store.server_credentials"), cure
    if scenario.prepare.import_executor == "tidb_import_into_file" and not store.uri:
        cure = "IMPORT INTO reads from S3. Set object_store.uri to s3://bucket/prefix."
        yield ("prepare.import_executor", "object_store.uri"), cure
    if baseline.kind == "br" and not baseline.pd:
        yield ("baseline.kind", "baseline.pd"), "BR needs PD. Set baseline.pd to HOST:PORT."
    if baseline_kind(scenario) == "br" and not (baseline.storage_uri or store.uri):
        keys = ("baseline.pd", "baseline.storage_uri", "object_store.uri")
        yield keys, "BR writes to S3. Set object_store.uri or baseline.storage_uri."


def _pressure(scenario: Scenario) -> Iterator[Conflict]:
    pressure = scenario.pressure
    if pressure.mode == "ceiling" and any(a >= b for a, b in pairwise(pressure.steps)):
        yield ("pressure.steps",), "A ceiling search climbs. Give the steps in rising order."
    if len(set(scenario.compare.names)) == 1:
        yield ("compare.a.name", "compare.b.name"), "Both sides have one name. Give each its own."
    if pressure.searches_rate and pressure.steps:
        cure = "Steps count sessions, and this search chooses rates. Leave one of the keys out."
        yield ("pressure.steps", "pressure.search"), cure
    if pressure.steps_sessions and min(pressure.steps, default=0) > pressure.max_concurrency:
        cure = (
            f"Every step is above pressure.max_concurrency, {pressure.max_concurrency}. Raise it."
        )
        yield ("pressure.steps", "pressure.max_concurrency"), cure
    for settings in pressures(scenario):
        if late := [event for event in settings.events if event.at >= settings.duration]:
            yield (
                _on_any_side("pressure.events", "pressure.duration"),
                f"An event at {late[0].at:g}s would never come in a window of "
                f"{settings.duration:g}s. Move it, or lengthen the window.",
            )
        every, length = settings.hotspot.burst_every, settings.hotspot.burst_for
        if PROFILES[settings.workload_profile].skew is Skew.BURSTS and length > every:
            keys = _on_any_side("pressure.hotspot.burst_for", "pressure.hotspot.burst_every")
            yield keys, f"A burst of {length:g}s cannot come every {every:g}s. Shorten burst_for."


def _workload(scenario: Scenario) -> Iterator[Conflict]:
    for settings in pressures(scenario):
        mix = settings.declared_mix
        if settings.concurrency and not mix.deck_size:
            cure = "Every weight of pressure.mix is 0. Give some transaction a weight of 1 or more."
            yield _on_any_side("pressure.mix"), cure
        elif PROFILES[settings.workload_profile].skew is Skew.RECENT and not mix.order_share:
            cure = "This profile follows recent orders. Give trade_order a weight in pressure.mix."
            yield _on_any_side("pressure.workload_profile", "pressure.mix"), cure
        if (
            settings.presplit
            and (mix.deck_size or not settings.concurrency)
            and not mix.order_share
        ):
            cure = "Regions are split for new trades, and this mix makes none. Leave presplit out."
            yield _on_any_side("pressure.presplit", "pressure.mix"), cure
        for key, limit in zip(LIMIT_KEYS, (settings.max_p90, settings.max_p99), strict=True):
            kinds = [kind for kind in by_type(limit, mix) if kind not in statement_ids_of(settings)]
            absent = [x for x in kinds if not (mix.deck_size if x == ALL else mix.gives(x))]
            has_work = mix.deck_size or not settings.concurrency
            if unknown := [x for x in kinds if x not in (*LIMITED, *settings.queries, *ANALYTICS)]:
                yield (key, f"{key}.{unknown[0]}"), f"{unknown[0]} has no place here. {TYPES_CURE}"
            elif absent and has_work and (mix.deck_size or settings.mode != "sweep"):
                yield (
                    (key, "pressure.mix"),
                    f"This mix has no {absent[0]}, so that limit could never be shown to be met. "
                    f"Leave {absent[0]} out of {key}, or change pressure.mix.",
                )
        if settings.think_time and (settings.rate or settings.searches_rate):
            yield (
                _on_any_side("pressure.think_time", "pressure.rate", "pressure.search"),
                "A rate sets when each transaction starts, and so does a think time. "
                "Leave one of them out.",
            )


def _schema(scenario: Scenario) -> Iterator[Conflict]:
    compare = scenario.compare
    for prefix, side in zip(SIDES, (compare.a, compare.b), strict=True):
        if side and side.schema.after_load and compare.restore == "once":
            yield (
                (f"{prefix}schema.after_load", "compare.restore"),
                "Only a restore can take one side's statements away before the other's trial. "
                'Set compare.restore to "each".',
            )


def _events(scenario: Scenario) -> Iterator[Conflict]:
    if not any(each.has_sql_events for each in pressures(scenario)):
        return
    why = "Only a restore can undo an event's SQL before the next window."
    keys, mode = _on_any_side("pressure.events"), scenario.pressure.mode
    if mode == "ramp":
        yield (*keys, "pressure.mode"), f"{why} A ramp has none between steps, so use a ceiling."
    elif mode == "compare" and scenario.compare.restore == "once":
        yield (*keys, "compare.restore"), f'{why} Set compare.restore to "each".'
    elif mode == "sweep" and scenario.sweep.restore == "once":
        yield (*keys, "sweep.restore"), f'{why} Set sweep.restore to "each".'


def _globals(scenario: Scenario) -> Iterator[Conflict]:
    sides: list[Variant | TargetSettings] = [side for _, side in sides_of(scenario)]
    for side in sides or [scenario.target]:
        for name in side.global_variables:
            if scenario.target.url and (harm := lasting_harm(name)):
                yield (
                    _on_any_side(GLOBAL + name),
                    f"A change to {name} can {harm}, so tipoc makes none on a server of yours. "
                    "Leave it out, and set it yourself if the server's data can be spared.",
                )
            if name in side.session:
                yield (
                    _on_any_side(GLOBAL + name, SESSION + name),
                    f"The sessions' own {name} would hide the global one. Leave one of them out.",
                )


def _on_any_side(*names: str) -> tuple[str, ...]:
    return tuple(side + name for side in ("", *SIDES, VARY) for name in names)


def _fleet(scenario: Scenario) -> Iterator[Conflict]:
    fleet, local = scenario.fleet, most_local_workers(scenario)
    keys = ("fleet.listen", "fleet.local_workers", "fleet.expect_workers")
    if fleet.listen and not fleet.expect_workers:
        yield keys, "Set fleet.expect_workers to the number of worker processes to wait for."
    elif not fleet.listen and local == 0:
        yield keys, "No worker could join. Start local workers, or set fleet.listen."
    elif not fleet.listen and (fleet.expect_workers or 0) > local:
        yield (
            keys,
            f"Only {counted(local, 'local worker')} will start. Start more, or set fleet.listen.",
        )
    for (one, first), (other, second) in combinations(listen_addresses(scenario).items(), 2):
        if first == second:
            yield (one, other), "They cannot share a port. Give each its own."


def listen_addresses(scenario: Scenario) -> dict[str, str]:
    """HOST:PORT by key."""
    names = ("listen", "monitor_listen", "metrics_listen")
    given = {f"fleet.{name}": getattr(scenario.fleet, name) for name in names}
    return {key: address.removeprefix("tcp://") for key, address in given.items() if address}


def _has_tiflash(scenario: Scenario) -> bool:
    return "tiflash" in str((scenario.schema, scenario.compare, scenario.sweep)).lower()


def _has_a_price(scenario: Scenario) -> bool:
    of_sides = (side.target.cost_per_hour for _, side in sides_of(scenario))
    return bool(scenario.target.cost_per_hour or any(of_sides))


def unused_keys(scenario: Scenario, given: Collection[str]) -> Iterator[tuple[str, str]]:
    """Keys that this scenario never reads, and why. One file may serve several modes."""
    mode = scenario.pressure.mode
    profiles = {pressure.workload_profile for pressure in pressures(scenario)}
    for key in given:
        declared = KEYS.get(key) or KEYS.get(key.rpartition(".")[0])
        table = key.partition(".")[0]
        modes = (table,) if table in OF_VARIANTS else declared and declared.modes
        if scenario.pressure.searches_rate and key in _OF_SESSIONS:
            if key == "pressure.max_concurrency":
                yield key, "pressure.search is rate"
        elif modes and mode not in modes:
            yield key, f"pressure.mode is {mode}, not {' or '.join(modes)}"
        skews = declared.skews if declared else ()
        if skews and not any(PROFILES[name].skew in skews for name in profiles):
            yield key, f"pressure.workload_profile is {' and '.join(sorted(profiles))}"
        for_br = key.startswith("baseline.") and key != "baseline.kind"
        for_pd = key in _FOR_PD and scenario.baseline.pd
        if for_br and not for_pd and baseline_kind(scenario) != "br":
            yield key, "the baseline is not BR"
        has_copies = scenario.target.read_url or scenario.target.url[1:]
        lanes = (lane for each in pressures(scenario) for lane in lanes_of(each))
        has_copies = has_copies or tuple(url for lane in lanes for url in lane.settings.url)
        if key == "target.currency" and not _has_a_price(scenario):
            yield key, "target.cost_per_hour is not set"
        if key == "target.host_metrics" and not scenario.pressure.observe:
            yield key, "pressure.observe is false"
        if key == "target.replica_timeout" and not (has_copies or _has_tiflash(scenario)):
            yield key, "target.read_url is not set, and target.url has no standby"
        if key == "prepare.global_sort_uri" and not scenario.prepare.global_sort:
            yield key, "prepare.global_sort is false"
        elif key.startswith(_ONLY_FOR_TIDB):
            if not scenario.target.url:
                yield key, "only TiDB uses it"
        elif key in _OF_A_BUCKET and not scenario.object_store.uri:
            yield key, "object_store.uri is not set"
