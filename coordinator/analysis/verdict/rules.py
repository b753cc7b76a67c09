"""Whether a window passed, and what to beware of, judged from its result alone."""

from collections.abc import Callable

from coordinator.analysis.verdict import cautions, failures
from coordinator.analysis.verdict.busy_machine import busy_machine
from coordinator.analysis.verdict.departures import planned_departures
from coordinator.analysis.verdict.driver import slow_worker_findings
from coordinator.analysis.verdict.formal import MIN_SIZE, MIN_STATEMENT_QPS
from coordinator.analysis.verdict.queries import slow_queries
from coordinator.analysis.verdict.steadiness import trend_findings
from coordinator.evidence.findings import Finding, note
from coordinator.evidence.values import WorldSummary
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import Mode, PressureSettings
from shared.base.finding_codes import Code
from shared.base.phrases import format_size
from shared.world.scale import World

# A window's findings come in this order, so the likeliest cause of the others stands first.
WINDOW_RULES: tuple[Callable[[WindowResult], failures.Findings], ...] = (
    failures.lost_commits,
    failures.bad_outcomes,
    failures.failed_events,
    failures.changed_globals,
    failures.unsound_journal,
    failures.speed_and_mix,
    failures.closeout_and_audit,
    cautions.early_end,
    cautions.gaps,
    cautions.replicas,
    cautions.no_reply,
    cautions.lost_workers,
    cautions.unfinished_work,
    cautions.other_copy,
    cautions.changed_schema,
    busy_machine,
    cautions.saturated_driver,
    slow_worker_findings,
    trend_findings,
    cautions.unflushed_commits,
    cautions.differing_counts,
    cautions.unmet_rate,
    slow_queries,
    cautions.market_backlog,
    cautions.stray_inputs,
    cautions.starting_world,
    cautions.cancelled_sales,
    cautions.weak_conditions,
)


def required_qps(pressure: PressureSettings, world: World) -> float:
    if pressure.min_statement_qps is not None:
        return pressure.min_statement_qps
    formal = world.size >= MIN_SIZE and pressure.mode == "fixed" and not pressure.rate
    return MIN_STATEMENT_QPS if formal and not planned_departures(pressure) else 0


def findings_of(window: WindowResult) -> list[Finding]:
    """All that follows from a result, for the terminal, the report and the guard alike."""
    return [each for rule in WINDOW_RULES for each in rule(window)]


def world_findings(world: WorldSummary, mode: Mode | None, writes: bool) -> list[Finding]:
    """The findings of a run as a whole."""
    found = []
    if world.trial:
        text = (
            f"At {format_size(world.size)}, under 1G, market history and news are shrunk. "
            "The figures say little about a database of real size."
        )
        found.append(note(Code.TRIAL_WORLD, text))
    if mode == "ramp" and writes:
        text = (
            "A ramp does not restore between steps, so each inherits the trades and caches of "
            "those before it. It is not a ceiling, and is not comparable with one."
        )
        found.append(note(Code.EVOLVING_WORLD, text))
    return found
