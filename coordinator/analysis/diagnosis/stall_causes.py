"""Why work stalled, by what the server showed meanwhile."""

from coordinator.analysis.diagnosis.causes import OTHERS_RUNNING, blocker_phrase
from coordinator.analysis.verdict.gaps import sleeps_of
from coordinator.evidence.observation import Diagnosis, StallActivity
from coordinator.evidence.window import Stall, WindowResult
from shared.workload.statements import COMMIT

LONG_S = 2


def stall_cause(window: WindowResult, stall: Stall) -> Diagnosis:
    code, text, statement = _cause(window, stall)
    when = f"Work stalled for {stall.seconds:,} s from second {stall.second:,}"
    return Diagnosis(code, f"{when}{text}", statement)


def _cause(window: WindowResult, stall: Stall) -> tuple[str, str, str | None]:
    for sleep in sleeps_of(window):
        if -sleep.seconds < sleep.second - stall.second < stall.seconds:
            return "driver", ", while the coordinator's machine slept. Keep it awake.", None
    for outage in window.outages:
        began = outage.second or 0
        lasted_s = (
            window.throughput.elapsed_seconds
            if outage.recovery_seconds is None
            else outage.recovery_seconds
        )
        if began < stall.second + stall.seconds and stall.second < began + lasted_s:
            return "outage", f", while {outage.endpoint} could do no work. Read its log.", None
    server = window.server_activity
    if server and server.seconds:
        for seen in (each for each in server.stalls if each.second == stall.second):
            if 2 * seen.readings * server.reading_every_s > stall.seconds:
                return _seen_on_the_server(window, seen)
            if stall.seconds > 2 * server.reading_every_s:
                text = (
                    ", and the server did not answer the observer either. Look for a pause of its "
                    "process, its machine or the network."
                )
                return "outage", text, None
    return "unknown", ", and no reading of the server falls in that time. Read its log.", None


def _seen_on_the_server(window: WindowResult, seen: StallActivity) -> tuple[str, str, str | None]:
    longest, longest_s = seen.longest_statement, seen.longest_statement_s or 0
    blocker = seen.blockers[0] if seen.blockers else None
    if seen.blocked_seconds or (seen.lock_waiting or 0) >= 1:
        statement = (blocker and blocker.statement) or longest
        holder = f" held by {blocker_phrase(blocker)}" if blocker else ""
        text = f", while {statement or 'statements'} waited for a lock{holder}."
        return "lock_wait", f"{text} Find out what kept that transaction open.", statement
    if (full := seen.checkpoint_share or 0) >= window.server.kind.facts.full_redo_share:
        return "checkpoint", f", with the redo log {full:.0%} full. Enlarge it.", None
    if longest == COMMIT and longest_s >= LONG_S:
        text = f", while COMMIT took {longest_s:g} s. Look at the log's disk and at replication."
        return "commit_flush", text, COMMIT
    if (others := seen.other_running or 0) >= OTHERS_RUNNING:
        text = f", while other clients had {others:.1f} statements running. Stop them."
        return "other_load", text, None
    if longest and longest_s >= LONG_S:
        text = f", while {longest} ran for {longest_s:g} s. Read its plan."
        return "slow_statement", text, longest
    if seen.own_running == 0 and (window.driver.saturated or window.leases.lost_workers):
        return "driver", ", while the server was idle. Look at the workers' machines.", None
    return "unknown", ", and the server showed no lock wait or long statement. Read its log.", None
