"""Whether a window passed, and what to beware of, judged from its result alone."""

from collections.abc import Iterator, Mapping

from coordinator.analysis.departures import MOST_DIFFERENCES_TOLD, planned_departures
from coordinator.analysis.formal import MIN_DURATION_S, MIN_SIZE, MIN_STATEMENT_QPS
from coordinator.analysis.recovery_time import BACK_AT
from coordinator.analysis.replica_findings import replica_warnings
from coordinator.analysis.sleeps import sleeps_of
from coordinator.analysis.slow_workers import slow_worker_findings
from coordinator.evidence.findings import Finding, failure, note, warning
from coordinator.evidence.values import WorldSummary
from coordinator.evidence.window import Durability, OpenLoop, Outage, Outcomes, WindowResult
from coordinator.scenario.model import Mode, PressureSettings
from shared.base.finding_codes import Code
from shared.base.phrases import counted, some
from shared.base.units import format_size
from shared.workload.deck import judge_mix
from shared.world.scale import World

# Raise it whenever a rule for a verdict, a ceiling or a comparison changes.
RULES = 3

MOST_ERRORS = 0.001  # Of all the transactions of warm-up, window and closeout.
COUNTS_AGREE_WITHIN = 0.02
FEWEST_TO_COMPARE = 10_000  # Statements. Below this, those in flight at either end decide.
RATE_IS_MET = 0.98  # Of the tokens offered.
MOST_DROPPED = 0.01
MANY_CANCELLED = 0.1
MUCH_HELD_BACK = 0.05  # Of the window.
MOST_STALLS_TOLD = 20


def required_qps(pressure: PressureSettings, world: World) -> float:
    if pressure.min_statement_qps is not None:
        return pressure.min_statement_qps
    formal = world.size >= MIN_SIZE and pressure.mode == "fixed" and not pressure.rate
    return MIN_STATEMENT_QPS if formal and not planned_departures(pressure) else 0


def findings_of(window: WindowResult) -> list[Finding]:
    """All that follows from a result, for the terminal, the report and the guard alike."""
    return [*_failures(window), *_fault_warnings(window), *_warnings(window), *_notes(window)]


def world_findings(world: WorldSummary, mode: Mode | None, writes: bool) -> list[Finding]:
    """Those of a run as a whole."""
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


def _failures(window: WindowResult) -> Iterator[Finding]:
    """The likeliest cause of the others comes first."""
    outcomes, durability = window.outcomes, window.durability
    if durability and durability.lost:
        yield failure(
            Code.LOST_COMMITS,
            f"{durability_sentence(durability)}, from {durability.lost_seconds:g} s of work. The "
            f"trades include {some([str(each) for each in durability.lost_trade_ids], 3)}.",
        )
    if blocked := window.throughput.blocked_statement_count:
        text = (
            f"The server rejected {counted(blocked, 'statement')}.{_example(outcomes, 'blocked')}"
        )
        yield failure(Code.STATEMENT_REJECTED, text)
    if wrong := outcomes.wrong_answers:
        yield failure(
            Code.WRONG_ANSWER,
            f"The database gave a wrong answer to {counted(wrong, 'transaction')}."
            + _example(outcomes, "wrong_answer"),
        )
    for each in window.addresses:
        if each.missing_rows:
            yield failure(
                Code.WRONG_ANSWER,
                f"Replica {each.address} gave {counted(each.stale_reads, 'wrong answer')}, which "
                f"lag is not shown to explain. {each.missing_rows}",
            )
    if _has_too_many_errors(outcomes):
        yield failure(Code.ERRORS, f"{_errors_sentence(outcomes)} {MOST_ERRORS:.1%} are allowed.")
    for event in window.events:
        if event.problem:
            yield failure(Code.COMMAND_FAILED, f"Event {event.name!r} failed. {event.problem}")
    for problem in window.leases.problems:
        yield failure(Code.JOURNAL_UNSOUND, f"The lease journal is unsound. {problem}")
    if not window.broke_off:
        yield from _speed_failures(window)
    yield from _closeout_failures(window)


def _speed_failures(window: WindowResult) -> Iterator[Finding]:
    speed = window.throughput
    if not window.measured:
        yield failure(Code.NOTHING_MEASURED, "No transaction ended inside the window.")
    elif speed.statement_qps < speed.required_min_qps:
        yield failure(
            Code.TOO_SLOW,
            f"{speed.statement_qps:,.1f} statements a second is below the required "
            f"{speed.required_min_qps:,.0f}.",
        )
    counts = {kind: figures.count for kind, figures in window.transactions.items()}
    for share in judge_mix(window.declared_mix, counts_for_mix(window, counts)):
        if not share.passed:
            yield failure(Code.MIX_OFF, f"The mix is off: {share}.")


def counts_for_mix(window: WindowResult, completed: Mapping[str, int]) -> Mapping[str, int]:
    """An open loop may hold orders back, so there the tokens that were drawn count."""
    drawn = {share.name: share.count for share in window.workload_profile.observed.mix}
    return drawn if window.open_loop else completed


def _closeout_failures(window: WindowResult) -> Iterator[Finding]:
    outcomes, closeout = window.outcomes, window.temporal_closeout
    if not closeout.complete:
        yield failure(Code.NO_CLOSEOUT, "The window did not close out, so it was not audited.")
        return
    if closeout.audit_problem:
        yield failure(
            Code.NOT_AUDITED,
            f"The window was measured, but could not be audited: {closeout.audit_problem}",
        )
    rules = [rule for rule in closeout.rules if not rule.passed]
    checks = [check for check in window.audit if not check.passed]
    if window.durability and window.durability.lost:
        if names := [each.name for each in (*checks, *rules)]:
            yield failure(
                Code.AUDIT_FAILED, f"With those commits lost, these checks fail: {some(names)}."
            )
        return
    if (left := closeout.submitted_after_drain) > outcomes.errors + outcomes.blocked:
        text = f"{left:,} submitted trades were left after the drain: no MEE knew them."
        yield failure(Code.TRADES_LEFT, text)
    for rule in rules:
        yield failure(Code.CAUSALITY_BROKEN, f"Causality rule {rule.name} failed. {rule.detail}")
    for check in checks:
        yield failure(Code.AUDIT_FAILED, f"Audit check {check.name} failed. {check.detail}")


def durability_sentence(durability: Durability) -> str:
    return f"{durability.lost:,} of {durability.acknowledged:,} acknowledged commits were lost"


def _has_too_many_errors(outcomes: Outcomes) -> bool:
    others = outcomes.errors - outcomes.wrong_answers
    return others > MOST_ERRORS * (outcomes.completed + outcomes.errors)


def _errors_sentence(outcomes: Outcomes) -> str:
    return (
        f"{counted(outcomes.errors - outcomes.wrong_answers, 'transaction')} ended in error beside "
        f"{outcomes.completed:,} that completed.{_example(outcomes, 'error')}"
    )


def _fault_warnings(window: WindowResult) -> Iterator[Finding]:
    if window.partial:
        yield warning(
            Code.PARTIAL,
            f"The window was {'cut short' if window.broke_off else 'told to finish early'}. "
            "Its figures are those of its first "
            f"{window.throughput.elapsed_seconds:g} s.",
        )
    if skipped := window.skipped_events:
        yield warning(
            Code.EVENTS_SKIPPED,
            f"The window ended before {counted(len(skipped), 'event')}, which did not run: "
            f"{', '.join(map(repr, skipped))}. If one was to undo another, do that by hand.",
        )
    for sleep in sleeps_of(window):
        yield warning(
            Code.COORDINATOR_SLEPT,
            f"The coordinator's machine slept for {sleep.seconds:,g} s from second "
            f"{sleep.second:,g}. That gap stays in the figures, and is not the database's doing. "
            "Keep the machine awake, with its lid open, and run again.",
        )
    for stall in window.stalls[:MOST_STALLS_TOLD]:
        held = ", and the market's backlog held tokens back" * stall.held_back
        yield warning(
            Code.STALL,
            f"A stall of {stall.seconds:,} s began at second {stall.second:,}: work was "
            f"waiting, almost none finished{held}. Those seconds stay in the figures.",
        )
    for outage in window.outages:
        moved = " Its reads went to the other addresses." * (
            outage.endpoint in window.topology.replicas
        )
        yield warning(Code.OUTAGE, _outage_sentence(outage) + moved)
    yield from replica_warnings(window)
    for first in window.unanswered[:1]:
        more = f" {len(window.unanswered) - 1:,} more went unanswered." * (
            len(window.unanswered) > 1
        )
        yield warning(
            Code.NO_REPLY,
            f"{first.endpoint} never answered {', '.join(first.statements)}, sent at second "
            f"{first.second:.1f}. The session gave up after {first.seconds:.0f} s.{more}",
        )
    if lost := window.leases.lost_workers:
        yield warning(
            Code.WORKER_LOST,
            f"Lost {some(lost)}, so checks against tallies are bounds, and pressure was lower "
            "for a time.",
        )
    outcomes = window.outcomes
    if outcomes.errors > outcomes.wrong_answers and not _has_too_many_errors(outcomes):
        yield warning(Code.ERRORS, _errors_sentence(outcomes))
    if outcomes.abandoned:
        text = f"Workers gave up {counted(outcomes.abandoned, 'transaction')}, uncommitted."
        yield warning(Code.ABANDONED, text + _example(outcomes, "abandoned"))
    if outcomes.unknown:
        text = f"{outcomes.unknown:,} commits have an unknown outcome. None was repeated."
        yield warning(Code.UNKNOWN_COMMITS, text)
    if window.start_check == "other_copy":
        yield warning(
            Code.OTHER_COPY,
            "Another copy of this attempt, or another attempt, has run on this database. Its trade "
            "ids were skipped, and the world counts as evolved.",
        )


def _outage_sentence(outage: Outage) -> str:
    seconds = outage.recovery_seconds
    spell = "to the end" if seconds is None else f"for {seconds:g} s"
    since = "" if outage.second is None else f" from second {outage.second:.1f}"
    text = f"{outage.endpoint} was unreachable or could do no work {spell}{since}."
    if outage.moved_to:
        text += f" Writes moved to {outage.moved_to}."
    if outage.first_commit_seconds is not None:
        back_s = outage.throughput_back_seconds
        text += (
            f" The first commit came after {outage.first_commit_seconds:g} s, and throughput was "
            + (
                f"back at {BACK_AT:.0%} after {back_s:g} s."
                if back_s is not None
                else "not seen to come back."
            )
        )
    return text


def _warnings(window: WindowResult) -> Iterator[Finding]:
    if window.schema and window.schema.by_hand:
        changes = " ".join(window.schema.by_hand[:MOST_DIFFERENCES_TOLD])
        yield warning(Code.SCHEMA_CHANGED, f"The schema is not as this attempt made it. {changes}")
    if window.driver.saturated:
        yield warning(
            Code.DRIVER_SATURATED,
            f"The driver may have set the pace, not the database. {window.driver.reasons[0]} "
            "Add workers, on cores that the database does not use.",
        )
    yield from slow_worker_findings(window.workers)
    speed = window.throughput
    ours, theirs = speed.executed_statement_count, speed.server_statement_count
    # Work that a fault cut off was counted by the server alone.
    undisturbed = not (window.outages or window.outcomes.errors or window.leases.lost_workers)
    enough = undisturbed and max(ours, theirs or 0) >= FEWEST_TO_COMPARE
    if theirs is not None and enough and abs(ours - theirs) > COUNTS_AGREE_WITHIN * theirs:
        text = f"The server counted {theirs:,} statements, and the driver {ours:,}."
        yield warning(Code.COUNTS_DIFFER, text)
    if (loop := window.open_loop) and (loop.dropped or not rate_is_met(loop)):
        text = (
            f"Of {loop.offered:,} tokens offered, {loop.completed:,} were completed in measured "
            f"time and {loop.dropped:,} were dropped. Each enters the latencies with its "
            "wait, unless the driver held it back."
        )
        if loop.dropped > MOST_DROPPED * loop.offered:
            yield warning(Code.RATE_NOT_MET, f"The rate was beyond capacity. {text}")
        else:
            yield note(Code.RATE_NOT_MET, text)
    held_share = max((worker.held_back_share for worker in window.workers), default=0)
    if held_share > MUCH_HELD_BACK and not any(stall.held_back for stall in window.stalls):
        what = "Trade-Orders" if window.open_loop else "tokens"
        yield warning(
            Code.MARKET_BACKLOG,
            f"The market's backlog held {what} back for {held_share:.0%} of the window, since "
            "Trade-Result could not keep up with the orders.",
        )
    for share in window.workload_profile.observed.inputs:
        # Of some thirty such shares, one strays by chance now and then: it fails no run.
        if not share.passed:
            yield warning(Code.INPUT_OFF, f"An input is off: {share}.")


def _notes(window: WindowResult) -> Iterator[Finding]:
    if window.evolved:
        yield note(
            Code.EVOLVED_WORLD,
            f"{counted(window.earlier_windows, 'earlier window')} had traded in this database "
            "since its baseline. A run from the baseline may differ.",
        )
    if recovery := window.recovery:
        yield note(
            Code.RECOVERY,
            f"Run {recovery.broken_run} did not close out, so this one first cancelled "
            f"{counted(recovery.cancelled_trades, 'open trade')}.",
        )
    if (cancelled := window.outcomes.sells_cancelled_share) > MANY_CANCELLED:
        yield note(
            Code.SALES_CANCELLED,
            f"{cancelled:.0%} of sales found too few shares and were cancelled. That is less work "
            "than settling them.",
        )
    if window.start_check in ("not_compared", "other_copy"):
        yield note(
            Code.TOTALS_NOT_COMPARED,
            "This attempt had no totals of the world as it was left, so none were compared.",
        )
    if window.server.shares_driver_host or (
        window.server.private and window.topology.local_workers
    ):
        yield note(Code.SHARED_MACHINE, "The database and the driver ran on the same machine.")
    if (seconds := window.throughput.elapsed_seconds) < MIN_DURATION_S:
        yield note(
            Code.SHORT_WINDOW,
            f"{seconds:g} s may be too short to reach a steady state. A formal run measures "
            f"{MIN_DURATION_S} s or more.",
        )


def rate_is_met(loop: OpenLoop) -> bool:
    return loop.completed >= RATE_IS_MET * loop.offered


def _example(outcomes: Outcomes, status: str) -> str:
    found = (text for text in outcomes.problems if text.startswith(f"{status}: "))
    return next((f" For one, {text.removeprefix(f'{status}: ')}" for text in found), "")
