"""Whether two sides ran under the same conditions: one rule for every comparison. No I/O."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from attrs import frozen

from coordinator.analysis.comparison.conditions import GLOBAL_KEY, OF_REPLICAS, scenario_conditions
from coordinator.analysis.comparison.families import in_common_terms, mixes_families
from coordinator.evidence.conditions import DifferingCondition, Setting, Topic, WindowConditions
from coordinator.evidence.experiments import Pair, windows_by_side
from coordinator.evidence.window import WindowResult
from coordinator.scenario.derived import global_tables, pressures
from coordinator.scenario.model import Scenario
from shared.workload.deck import READ_ONLY_MIX, STANDARD_MIX

TABLE = "tables."
SCHEMA = "schema"
STATEMENT_FORM = "statement_form"
SYNC_BINLOG = "sync_binlog"

# A server that lacks one of these lacks its plugin, which is as good as OFF.
_REPLICATION = ("rpl_semi_sync_master_enabled", "rpl_semi_sync_source_enabled", "wsrep_on")
_DURABILITY = (
    *("innodb_flush_log_at_trx_commit", "innodb_doublewrite", "log_bin", SYNC_BINLOG),
    *(*_REPLICATION, "pd replication.max-replicas"),
    *("fsync", "full_page_writes", "synchronous_commit", "synchronous_standby_names"),
)
_MEMORY = (
    *("innodb_buffer_pool_size", "tidb_mem_quota_query", "tidb_server_memory_limit"),
    *("tikv storage.block-cache.capacity", "shared_buffers", "work_mem"),
)
# Each family has its own way to load the same rows. A note tells of the hints.
_OWN_TO_A_FAMILY = ("prepare.import_executor", "baseline.kind", "pressure.index_hints")
_OF_THE_WORLD = re.compile(r"size|seed|prepare\..*|schema(\..*)?|tables\..*")
_ALWAYS_DIFFERS = re.compile(
    r"(.*_)?port|server_id|.*gtid_domain_id|pseudo_thread_id|hostname|report_host|timestamp"
    r"|tidb_current_ts|rand_seed[12]"
)
_SPARE_ZEROS = re.compile(r"^(-?[0-9]+)(?:(\.[0-9]*[1-9])0+|\.0+)$")
_MIXES = {"standard": STANDARD_MIX, "read-only": READ_ONLY_MIX}


class Measured(NamedTuple):
    window: WindowResult
    # For a window of an earlier release, which has no record: what its attempt's files give.
    recovered: WindowConditions | None = None


@frozen
class Likeness:
    differences: list[DifferingCondition]  # Durability and memory lead.
    unknown: list[str]  # What is not known to be alike, a phrase each.
    mixes_engines: bool  # Their durability and memory could not all be compared.
    keeps_no_binlog: bool


def likeness_of(a: Sequence[Measured], b: Sequence[Measured]) -> Likeness:
    """A condition is alike only if every window of both sides has the same value."""
    both = [*a, *b]
    windows = [each.window for each in a], [each.window for each in b]
    is_mixed = mixes_families(*windows)
    found = [*_setting_differences(a, b, is_mixed)]
    if is_mixed:
        common = in_common_terms(*windows)
        found += [*common.differing, *filter(_varies_on_one_side, _variable_differences(a, b))]
        mixes_engines = not common.is_whole
    else:
        found += _variable_differences(a, b)
        mixes_engines = len({x.window.server.kind.facts.storage for x in both}) > 1
    keeps_no_binlog = all(_variables(each.window).get("log_bin") == "OFF" for each in both)
    return Likeness(
        differences=sorted(found, key=lambda each: get_args(Topic).index(each.topic)),
        unknown=list(_unknown(a, b)),
        mixes_engines=mixes_engines,
        keeps_no_binlog=keeps_no_binlog,
    )


def likeness_of_pairs(pairs: Sequence[Pair]) -> Likeness:
    """Over all trials, since a server can be changed while a comparison runs."""
    a, b = ([*map(Measured, side)] for side in windows_by_side(pairs))
    return likeness_of(a, b) if a and b else Likeness([], [], False, False)


def declared_differences(scenario: Scenario) -> set[str]:
    """The conditions that a scenario of the compare mode sets apart, and what follows from them."""
    a, b = (scenario_conditions(scenario, x) for x in (scenario.compare.a, scenario.compare.b))
    names = {name for name in a if a[name] != b[name]}
    if names & {"pressure.prepared_statements", "pressure.transport"}:
        names.add(STATEMENT_FORM)
    if pressures(scenario)[0].declared_mix != pressures(scenario)[-1].declared_mix:
        names.add("pressure.mix")  # A query's weight is part of it.
    if "schema.after_load" in names:
        names.add(SCHEMA)
    (_, of_a), (_, of_b) = global_tables(scenario)
    varied = [name for name in of_a | of_b if of_a.get(name) != of_b.get(name)]
    names.update(prefix + name for name in varied for prefix in ("", OF_REPLICAS))
    return names


def _varies_on_one_side(difference: DifferingCondition) -> bool:
    return len(difference.a) > 1 or len(difference.b) > 1


def _setting_differences(
    a: Sequence[Measured], b: Sequence[Measured], is_mixed: bool
) -> Iterator[DifferingCondition]:
    settings = _settings_of_any_family if is_mixed else _settings
    of_a, of_b = ([settings(each) for each in side] for side in (a, b))
    for name in dict.fromkeys(name for each in (*of_a, *of_b) for name in each):
        in_a, in_b = (_distinct(x[name] for x in side if name in x) for side in (of_a, of_b))
        if in_a and in_b and len({*in_a, *in_b}) > 1:
            topic: Topic = "world" if _OF_THE_WORLD.fullmatch(name) else "pressure"
            topic = "statement_form" if name == STATEMENT_FORM else topic
            yield DifferingCondition(name, topic, in_a, in_b)


def _variable_differences(
    a: Sequence[Measured], b: Sequence[Measured]
) -> Iterator[DifferingCondition]:
    of_a, of_b = ([(_variables(x.window), x.window.conditions) for x in side] for side in (a, b))
    names = {name for variables, _ in (*of_a, *of_b) for name in variables}
    for name in sorted(names):
        variable = name.removeprefix(OF_REPLICAS)
        if _ALWAYS_DIFFERS.fullmatch(variable):
            continue
        absent = "OFF" if name in _REPLICATION else None
        # Only a whole record shows that a server lacks a variable. A side may have no replica.
        in_a, in_b = (
            _distinct(
                x.get(name, absent)
                for x, is_whole in side
                if name in x or (is_whole and name == variable)
            )
            for side in (of_a, of_b)
        )
        if in_a and in_b and len({*in_a, *in_b}) > 1:
            topic: Topic = "variables"
            if [None] not in (in_a, in_b) and variable in (*_DURABILITY, *_MEMORY):
                topic = "durability" if variable in _DURABILITY else "memory"
            yield DifferingCondition(name, topic, in_a, in_b)


def _distinct(values: Iterable[Setting]) -> list[str | None]:
    return list(dict.fromkeys(map(_text, values)))


def _text(value: Setting) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.15g}"
        case _:
            return str(value)


def _settings(measured: Measured) -> dict[str, Setting]:
    """A condition that is not known is left out."""
    found: dict[str, Setting] = {}
    if record := measured.window.conditions or measured.recovered:
        found |= record.scenario
        found |= {TABLE + name: digest for name, digest in record.tables.items()}
        found.pop("pressure.prepared_statements", None)  # The statement form says what it came to.
        found.pop(GLOBAL_KEY, None)  # The variables themselves are compared.
    return found | _as_run(measured.window)


def _settings_of_any_family(measured: Measured) -> dict[str, Setting]:
    """The standard schema has another digest in each family, and the protocol another name."""
    found = {name: x for name, x in _settings(measured).items() if name not in _OWN_TO_A_FAMILY}
    if (schema := measured.window.schema) and not schema.differences:
        found[SCHEMA] = "standard"
    if measured.window.topology.prepared_statements and found["pressure.transport"] == "tuned":
        found[STATEMENT_FORM] = "prepared in the protocol"
    return found


def _as_run(window: WindowResult) -> dict[str, Setting]:
    """What the defaults came to. It stands in place of the key that asked for it."""
    topology, mix = window.topology, window.declared_mix.scaled()
    weights = ", ".join(f"{kind} = {weight}" for kind, weight in mix.weights.items() if weight)
    found: dict[str, Setting] = {
        "pressure.duration": window.throughput.elapsed_seconds,
        "pressure.mix": next((x for x, known in _MIXES.items() if known.scaled() == mix), weights),
        "pressure.lineage_seed": window.workload_profile.lineage_seed,
        "pressure.transport": topology.transport,
        "pressure.batch_statements": topology.batch_statements,
        "fleet.local_workers": topology.local_workers,
        "fleet.expect_workers": topology.workers,
        "standbys": len(topology.standbys),
        STATEMENT_FORM: topology.statement_form,
    }
    if window.schema:  # The first release recorded none of these.
        found[SCHEMA] = f"digest {window.schema.digest[:12]}"
        found["shares_driver_host"] = window.server.shares_driver_host
    elif not window.conditions:
        found["pressure.observe"] = False  # Nor could it observe, whatever the key's default says.
    if topology.tls:
        found["target.tls"] = topology.tls
    return found


def shown_variables(window: WindowResult) -> dict[str, str]:
    """Those of its server that may bear on a result."""
    found = _variables(window).items()
    return {
        name: value
        for name, value in found
        if name != "version" and not _ALWAYS_DIFFERS.fullmatch(name.removeprefix(OF_REPLICAS))
    }


def _variables(window: WindowResult) -> Mapping[str, str]:
    server = window.server
    found = server.variables | (window.conditions.variables if window.conditions else {})
    if cluster := server.cluster:
        roles = [node.role for node in cluster.nodes]
        found |= cluster.config | {f"{role} nodes": str(roles.count(role)) for role in roles}
    # MariaDB writes 10.000000 where MySQL writes 10.
    found = {name: _SPARE_ZEROS.sub(r"\1\2", value) for name, value in found.items()}
    return found | {"version": server.version}


def _unknown(a: Sequence[Measured], b: Sequence[Measured]) -> Iterator[str]:
    both = [*a, *b]
    records = [each.window.conditions or each.recovered for each in both]
    if not all(each.window.conditions for each in both):
        rest = "" if all(records) else "scenario keys and "
        yield f"most {rest}server variables, which an earlier release did not record"
    known = [record for record in records if record]
    if not all(record.tables for record in known):
        yield "the tables' rows, since an attached attempt has no digests"
    keys = [set(record.scenario) for record in known] or [set()]
    if new := sorted(set.union(*keys) - set.intersection(*keys)):
        yield f"{', '.join(new)}, which not every run's release has"
    if all(any(x.program for each in side for x in each.window.events) for side in (a, b)):
        yield "the arguments of the events' commands, which are never recorded"
