"""Whether a window passed, and what to beware of, judged from its result alone."""

from collections.abc import Iterator

from coordinator.analysis.formal import MIN_DURATION_S, MIN_SIZE, MIN_STATEMENT_QPS
from coordinator.evidence.findings import Finding, failure, note, warning
from coordinator.evidence.values import WorldSummary
from coordinator.evidence.window import OpenLoop, Outcomes, WindowResult
from coordinator.scenario.model import Mode, PressureSettings
from shared.base.phrases import counted, some
from shared.base.units import format_size
from shared.workload.deck import judge_mix
from shared.world.scale import World

# Raise it whenever a rule for a verdict, a ceiling or a comparison changes.
RULES = 1

MOST_ERRORS = 0.001  # Of all the transactions of warm-up, window and closeout.
COUNTS_AGREE_WITHIN = 0.02
FEWEST_TO_COMPARE = 10_000  # Statements. Below this, those in flight at either end decide.
RATE_IS_MET = 0.98  # Of the tokens offered.
MOST_DROPPED = 0.01
MANY_CANCELLED = 0.1

TOO_SLOW = "too_slow"  # A run with only this failure is still a true measurement.


def required_qps(pressure: PressureSettings, world: World) -> float:
    if pressure.min_statement_qps is not None:
        return pressure.min_statement_qps
    formal = world.size >= MIN_SIZE and pressure.mode == "fixed" and not pressure.rate
    return MIN_STATEMENT_QPS if formal else 0


def findings_of(window: WindowResult) -> list[Finding]:
    """All that follows from a result, for the terminal, the report and the guard alike."""
    return [*_failures(window), *_warnings(window), *_notes(window)]


def world_findings(world: WorldSummary, mode: Mode | None) -> list[Finding]:
    """Those of a run as a whole."""
    found = []
    if world.trial:
        text = (
            f"At {format_size(world.size)}, under 1G, market history and news are shrunk. "
            "The figures say little about a database of real size."
        )
        found.append(note("trial_world", text))
    if mode == "ramp":
        text = (
            "A ramp does not restore between steps, so each inherits the trades and caches of "
            "those before it. It is not a ceiling, and is not comparable with one."
        )
        found.append(note("evolving_world", text))
    return found


def _failures(window: WindowResult) -> Iterator[Finding]:
    speed, outcomes, closeout = window.throughput, window.outcomes, window.temporal_closeout
    if blocked := speed.blocked_statement_count:
        text = f"{blocked:,} statements were blocked.{_example(outcomes, 'blocked')}"
        yield failure("statement_rejected", text)
    if outcomes.errors > MOST_ERRORS * (outcomes.completed + outcomes.errors):
        yield failure(
            "errors",
            f"{outcomes.errors:,} transactions ended in error beside {outcomes.completed:,} "
            f"that completed, and {MOST_ERRORS:.1%} are allowed.{_example(outcomes, 'error')}",
        )
    if not window.measured:
        yield failure("nothing_measured", "No transaction ended inside the window.")
    elif speed.statement_qps < speed.required_min_qps:
        yield failure(
            TOO_SLOW,
            f"{speed.statement_qps:,.1f} statements a second is below the required "
            f"{speed.required_min_qps:,.0f}.",
        )
    counts = {kind: figures.count for kind, figures in window.transactions.items()}
    for share in judge_mix(window.declared_mix, counts):
        if not share.passed:
            yield failure("mix_off", f"The mix is off: {share}.")
    for problem in window.leases.problems:
        yield failure("journal_unsound", f"The lease journal is unsound. {problem}")
    if not closeout.complete:
        yield failure("no_closeout", "The window did not close out, so it was not audited.")
    elif (left := closeout.submitted_after_drain) > outcomes.errors + outcomes.blocked:
        text = f"{left:,} submitted trades were left after the drain: no MEE knew them."
        yield failure("trades_left", text)
    for rule in closeout.rules:
        if not rule.passed:
            yield failure("causality_broken", f"Causality rule {rule.name} failed. {rule.detail}")
    for check in window.audit:
        if not check.passed:
            yield failure("audit_failed", f"Audit check {check.name} failed. {check.detail}")


def _warnings(window: WindowResult) -> Iterator[Finding]:
    if window.driver.saturated:
        yield warning(
            "driver_saturated",
            f"The driver may have set the pace, not the database. {window.driver.reasons[0]} "
            "Add workers, on cores that the database does not use.",
        )
    speed = window.throughput
    ours, theirs = speed.executed_statement_count, speed.server_statement_count
    enough = theirs is not None and max(ours, theirs) >= FEWEST_TO_COMPARE
    if theirs is not None and enough and abs(ours - theirs) > COUNTS_AGREE_WITHIN * theirs:
        text = f"The server counted {theirs:,} statements, and the driver {ours:,}."
        yield warning("counts_differ", text)
    if (loop := window.open_loop) and (loop.dropped or not rate_is_met(loop)):
        text = (
            f"Of {loop.offered:,} tokens offered, {loop.completed:,} were completed in measured "
            f"time and {loop.dropped:,} were dropped. Latency covers only those that were "
            "completed."
        )
        if loop.dropped > MOST_DROPPED * loop.offered:
            yield warning("rate_not_met", f"The rate was beyond capacity. {text}")
        else:
            yield note("rate_not_met", text)
    for share in window.workload_profile.observed.inputs:
        # Of some thirty such shares, one strays by chance now and then: it fails no run.
        if not share.passed:
            yield warning("input_off", f"An input is off: {share}.")
    if lost := window.leases.lost_workers:
        yield warning(
            "worker_lost",
            f"Lost {some(lost)}, so checks against tallies are bounds, and pressure was lower "
            "for a time.",
        )
    for outage in window.outages:
        seconds = outage.recovery_seconds
        spell = "to the end" if seconds is None else f"for {seconds:g} s"
        yield warning(
            "outage",
            f"{outage.endpoint} was unreachable {spell}. No second is taken out of the window "
            "for that.",
        )
    if unknown := window.outcomes.unknown:
        text = f"{unknown:,} commits have an unknown outcome. None was repeated."
        yield warning("unknown_commits", text)


def _notes(window: WindowResult) -> Iterator[Finding]:
    if window.evolved:
        yield note(
            "evolved_world",
            f"{counted(window.earlier_windows, 'earlier window')} had traded in this database "
            "since its baseline. A run from the baseline may differ.",
        )
    if recovery := window.recovery:
        yield note(
            "recovery",
            f"Run {recovery.broken_run} did not close out, so this one first cancelled "
            f"{counted(recovery.cancelled_trades, 'open trade')}.",
        )
    if (cancelled := window.outcomes.sells_cancelled_share) > MANY_CANCELLED:
        yield note(
            "sales_cancelled",
            f"{cancelled:.0%} of sales found too few shares and were cancelled. That is less work "
            "than settling them.",
        )
    if window.server.private and window.topology.local_workers:
        yield note("shared_machine", "The database and the driver ran on the same cores.")
    if (seconds := window.throughput.elapsed_seconds) < MIN_DURATION_S:
        yield note(
            "short_window",
            f"{seconds:g} s may be too short to reach a steady state. A formal run measures "
            f"{MIN_DURATION_S} s or more.",
        )


def rate_is_met(loop: OpenLoop) -> bool:
    return loop.completed >= RATE_IS_MET * loop.offered


def _example(outcomes: Outcomes, status: str) -> str:
    found = (text for text in outcomes.problems if text.startswith(f"{status}: "))
    return next((f" For one, {text.removeprefix(f'{status}: ')}" for text in found), "")
