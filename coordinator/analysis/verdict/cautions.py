"""Each rule looks at a window's result for one thing to beware of: a warning or a note."""

from coordinator.analysis.server_terms import settings_of, terms_of
from coordinator.analysis.verdict.departures import MOST_DIFFERENCES_TOLD
from coordinator.analysis.verdict.driver import driver_cure
from coordinator.analysis.verdict.failures import (
    Findings,
    errors_sentence,
    example_of,
    has_too_many_errors,
)
from coordinator.analysis.verdict.formal import MIN_DURATION_S
from coordinator.analysis.verdict.gaps import BACK_AT, sleeps_of
from coordinator.evidence.findings import note, warning
from coordinator.evidence.window import AddressFigures, OpenLoop, Outage, WindowResult
from shared.base.finding_codes import Code
from shared.base.phrases import counted, some

COUNTS_AGREE_WITHIN = 0.02
STATEMENTS_UNDER_WAY = 30  # In a session. Long transactions are the likeliest to be caught.
FEWEST_TO_COMPARE = 10_000  # Statements. Below this, those in flight at either end decide.
RATE_IS_MET = 0.98  # Of the tokens offered.
MOST_DROPPED = 0.01
MANY_CANCELLED = 0.1
MUCH_HELD_BACK = 0.05  # Of the window.
MOST_STALLS_TOLD = 20
MOST_LAG_S = 5.0
LEAST_LAG_S = 1.0  # The readings are half a second apart.
_ENOUGH_TO_MEASURE = 10  # Trade-Results, by which lag is measured.


def early_end(window: WindowResult) -> Findings:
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


def gaps(window: WindowResult) -> Findings:
    for sleep in sleeps_of(window):
        yield warning(
            Code.COORDINATOR_SLEPT,
            f"The coordinator's machine slept for {sleep.seconds:,g} s from second "
            f"{sleep.second:,g}. That gap stays in the figures, and is not the database's doing. "
            "Keep the machine awake, with its lid open, and run again.",
        )
    for stall in window.stalls[:MOST_STALLS_TOLD]:
        held = ", and the market's backlog held tokens back" if stall.held_back else ""
        yield warning(
            Code.STALL,
            f"A stall of {stall.seconds:,} s began at second {stall.second:,}: work was "
            f"waiting, almost none finished{held}. Those seconds stay in the figures.",
        )
    for outage in window.outages:
        text = _outage_sentence(outage)
        if outage.endpoint in window.topology.replicas:
            text += " Its reads went to the other addresses."
        yield warning(Code.OUTAGE, text)


def replicas(window: WindowResult) -> Findings:
    for each in window.addresses:
        if each.role == "replica":
            yield from _row_warnings(each)
            yield from _lag_warnings(each, window)


def _row_warnings(replica: AddressFigures) -> Findings:
    reads = counted(replica.stale_reads, "read")
    if replica.not_counted:
        yield warning(
            Code.REPLICA_NOT_CHECKED,
            f"On replica {replica.address}, {reads} failed a row check that the primary then "
            "passed. Its rows could not be counted afterwards, so it may have been behind, or have "
            f"lost rows. {replica.not_counted}",
        )
    elif replica.stale_reads and not replica.missing_rows:
        yield warning(
            Code.STALE_READS,
            f"Replica {replica.address} was behind for {reads}, which the primary then answered.",
        )


def _lag_warnings(replica: AddressFigures, window: WindowResult) -> Findings:
    """A short window has a lower limit, since even a replica that has stopped can lag no longer."""
    seconds, lag_s = window.throughput.elapsed_seconds, replica.highest_lag_s
    limit_s = max(LEAST_LAG_S, min(MOST_LAG_S, seconds / 2))
    if lag_s is not None and lag_s > limit_s:
        yield warning(
            Code.REPLICA_LAGGING,
            f"Replica {replica.address} was up to {lag_s:g} s behind the primary, past the "
            f"{limit_s:g} s that this window allows. It answered from old data, and was spared "
            "work that keeping up would take. See that its replication runs.",
        )
    results = window.throughput.trade_results_per_second * seconds
    is_measurable = replica.transactions and results >= _ENOUGH_TO_MEASURE and seconds > 2
    if lag_s is None and is_measurable:
        yield warning(
            Code.REPLICA_NOT_CHECKED,
            f"Replica {replica.address} answered reads, but its lag could not be measured.",
        )


def no_reply(window: WindowResult) -> Findings:
    if window.unanswered:
        first, *others = window.unanswered
        more = f" {len(others):,} more went unanswered." if others else ""
        yield warning(
            Code.NO_REPLY,
            f"{first.endpoint} never answered {', '.join(first.statements)}, sent at second "
            f"{first.second:.1f}. The session gave up after {first.seconds:.0f} s.{more}",
        )


def lost_workers(window: WindowResult) -> Findings:
    if lost := window.leases.lost_workers:
        yield warning(
            Code.WORKER_LOST,
            f"Lost {some(lost)}, so checks against tallies are bounds, and pressure was lower "
            "for a time.",
        )


def unfinished_work(window: WindowResult) -> Findings:
    outcomes = window.outcomes
    if outcomes.errors > outcomes.wrong_answers and not has_too_many_errors(outcomes):
        yield warning(Code.ERRORS, errors_sentence(outcomes))
    if outcomes.abandoned:
        text = f"Workers gave up {counted(outcomes.abandoned, 'transaction')}, uncommitted."
        yield warning(Code.ABANDONED, text + example_of(outcomes, "abandoned"))
    if outcomes.unknown:
        text = f"{outcomes.unknown:,} commits have an unknown outcome. None was repeated."
        yield warning(Code.UNKNOWN_COMMITS, text)


def other_copy(window: WindowResult) -> Findings:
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
                else "not seen to come back and stay."
            )
        )
    return text


def changed_schema(window: WindowResult) -> Findings:
    if window.schema and window.schema.by_hand:
        changes = " ".join(window.schema.by_hand[:MOST_DIFFERENCES_TOLD])
        yield warning(Code.SCHEMA_CHANGED, f"The schema is not as this attempt made it. {changes}")


def saturated_driver(window: WindowResult) -> Findings:
    if window.driver.saturated:
        yield warning(
            Code.DRIVER_SATURATED,
            f"The driver may have set the pace, not the database. {window.driver.reasons[0]} "
            + driver_cure(window.workers),
        )


def unflushed_commits(window: WindowResult) -> Findings:
    settings = terms_of(window).unflushed_by(settings_of(window))
    if settings and window.declared_mix.writes:
        yield warning(
            Code.NOT_DURABLE,
            f"With {' and '.join(settings)}, the server acknowledges commits before it flushes "
            "them, so a crash of its machine can lose some. With durable commits it may be slower.",
        )


def differing_counts(window: WindowResult) -> Findings:
    speed = window.throughput
    ours, theirs = speed.executed_statement_count, speed.server_statement_count
    # Work that a fault cut off was counted by the server alone.
    undisturbed = not (window.outages or window.outcomes.errors or window.leases.lost_workers)
    enough = undisturbed and max(ours, theirs or 0) >= FEWEST_TO_COMPARE
    # So was the first half of each transaction that was under way as the window ended.
    sessions = sum(each.customer_sessions + each.market_sessions for each in window.workers)
    allowed = COUNTS_AGREE_WITHIN * (theirs or 0) + STATEMENTS_UNDER_WAY * sessions
    allowed += window.outcomes.planned_reconnects  # A new session may take its name with a SELECT.
    if theirs is not None and enough and abs(ours - theirs) > allowed:
        text = f"The server counted {theirs:,} statements, and the driver {ours:,}."
        yield warning(Code.COUNTS_DIFFER, text)


def unmet_rate(window: WindowResult) -> Findings:
    loop = window.open_loop
    if loop and (loop.dropped or not rate_is_met(loop)):
        text = (
            f"Of {loop.offered:,} tokens offered, {loop.completed:,} were completed in measured "
            f"time and {loop.dropped:,} were dropped. Each enters the latencies with its "
            "wait, unless the driver held it back."
        )
        if loop.dropped > MOST_DROPPED * loop.offered:
            yield warning(Code.RATE_NOT_MET, f"The rate was beyond capacity. {text}")
        else:
            yield note(Code.RATE_NOT_MET, text)


def market_backlog(window: WindowResult) -> Findings:
    held_share = max((worker.held_back_share for worker in window.workers), default=0)
    if held_share > MUCH_HELD_BACK and not any(stall.held_back for stall in window.stalls):
        what = "Trade-Orders" if window.open_loop else "tokens"
        yield warning(
            Code.MARKET_BACKLOG,
            f"The market's backlog held {what} back for {held_share:.0%} of the window, since "
            "Trade-Result could not keep up with the orders.",
        )


def stray_inputs(window: WindowResult) -> Findings:
    for share in window.workload_profile.observed.inputs:
        # Of some thirty such shares, one strays by chance now and then: it fails no run.
        if not share.passed:
            yield warning(Code.INPUT_OFF, f"An input is off: {share}.")


def starting_world(window: WindowResult) -> Findings:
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


def cancelled_sales(window: WindowResult) -> Findings:
    if (cancelled := window.outcomes.sells_cancelled_share) > MANY_CANCELLED:
        yield note(
            Code.SALES_CANCELLED,
            f"{cancelled:.0%} of sales found too few shares and were cancelled. That is less work "
            "than settling them.",
        )


def weak_conditions(window: WindowResult) -> Findings:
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
