"""What a formal pass asks for, and which settings rule one out before any work is done."""

from coordinator.analysis.verdict.departures import planned_departures
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import LOAD_DATA, LoadAudit, Scenario
from shared.base.dialect import ServerKind
from shared.base.phrases import format_size
from shared.workload.profiles import CANONICAL
from shared.world.scale import TRIAL_BELOW

MIN_SIZE = 50 * 2**30
MIN_STATEMENT_QPS = 10_000
MIN_DURATION_S = 180
_MOST_STATEMENTS_A_TOKEN = 20  # The mix comes to about 14.


def is_within_reach(size: int, server_fits: bool) -> bool:
    """Whether to speak of the formal points, which a trial or another server can never meet."""
    return server_fits and size >= TRIAL_BELOW


def server_may_do(scenario: Scenario, kind: ServerKind | None) -> bool:
    return bool(scenario.target.url) and (kind is None or kind.facts.can_be_formal)


def load_audit(scenario: Scenario, kind: ServerKind) -> LoadAudit:
    """`prepare.audit`, whose default never rules a formal pass out."""
    may_be_formal = kind.facts.can_be_formal and scenario.size >= MIN_SIZE
    return scenario.prepare.audit or ("full" if may_be_formal else "sample")


def obstacles(scenario: Scenario, kind: ServerKind | None) -> list[str]:
    """A sentence for each. `kind` is None when no server was asked."""
    return [*_load_obstacles(scenario, kind), *_run_obstacles(scenario)]


def _load_obstacles(scenario: Scenario, kind: ServerKind | None) -> list[str]:
    found = []
    if scenario.size < MIN_SIZE:
        found.append(f"size is {format_size(scenario.size)}, under {format_size(MIN_SIZE)}.")
    if not scenario.object_store.uri:
        found.append("object_store.uri is not set, so the CSV does not go to S3.")
    if scenario.schema.table_options or scenario.schema.after_load:
        found.append("schema.table_options or schema.after_load changes the standard schema.")
    if not server_may_do(scenario, kind):
        found.append("The target is not TiDB, so there is no IMPORT INTO and no BR.")
        return found
    if scenario.prepare.import_executor == LOAD_DATA:
        found.append(f"prepare.import_executor is {LOAD_DATA}, so there is no IMPORT INTO.")
    elif not scenario.prepare.global_sort:
        found.append("prepare.global_sort is false.")
    if scenario.prepare.audit == "sample":
        found.append("prepare.audit is sample, so not every row is audited.")
    if baseline_kind(scenario) != "br":
        found.append("The baseline is not BR's, which needs baseline.pd.")
    return found


def _run_obstacles(scenario: Scenario) -> list[str]:
    """These, unlike the others, can be put right for a later run of the same attempt."""
    pressure, found = scenario.pressure, []
    if pressure.mode != "fixed":
        found.append(f"pressure.mode is {pressure.mode}; one run must be fixed.")
    if pressure.workload_profile != CANONICAL:
        found.append(
            f"pressure.workload_profile is {pressure.workload_profile}; one run must be canonical."
        )
    if scenario.target.read_url:
        found.append("target.read_url is set; one run must read from the primary.")
    if pressure.duration < MIN_DURATION_S:
        found.append(
            f"pressure.duration is {pressure.duration:g} s; one run must last {MIN_DURATION_S} s."
        )
    if pressure.rate and pressure.rate * _MOST_STATEMENTS_A_TOKEN < MIN_STATEMENT_QPS:
        found.append(
            f"pressure.rate is {pressure.rate:g} tokens a second; "
            f"one run must reach {MIN_STATEMENT_QPS:,} statements a second."
        )
    return found + [f"{text} One run must be standard." for text in planned_departures(pressure)]
