"""Why work stalled, by what the server showed meanwhile."""

from typing import NamedTuple

from coordinator.analysis.diagnosis.load import OTHERS_RUNNING
from coordinator.analysis.diagnosis.locks import blocker_phrase
from coordinator.analysis.diagnosis.storage import commit_waits, larger_log
from coordinator.analysis.diagnosis.vacuum import NO_TRUNCATION, QUIETER_VACUUM, shares_the_disk
from coordinator.analysis.diagnosis.waits import commonest_wait
from coordinator.analysis.diagnosis.window_facts import event_at, event_sentence
from coordinator.analysis.server_terms import terms_of
from coordinator.analysis.verdict.gaps import sleeps_of
from coordinator.evidence.observation import Diagnosis, StallActivity, Tuning
from coordinator.evidence.window import Stall, WindowResult
from shared.workload.statements import COMMIT

LONG_S = 2
_READ_THE_LOG = "Read the server's log."


class _Cause(NamedTuple):
    code: str
    seen: str  # It goes on from "Work stalled".
    advice: str
    statement: str | None = None
    tuning: Tuning | None = None


def stall_cause(window: WindowResult, stall: Stall) -> Diagnosis:
    when = f"Work stalled for {stall.seconds:,} s from second {stall.second:,}"
    if any(-x.seconds < x.second - stall.second < stall.seconds for x in sleeps_of(window)):
        return Diagnosis("driver", f"{when}, while the coordinator's machine slept. Keep it awake.")
    cause = _cause(window, stall)
    if event := event_at(window, stall.second):
        cause = cause._replace(advice=event_sentence(event), tuning=None)
    text = f"{when}, {cause.seen}. {cause.advice}"
    return Diagnosis(cause.code, text, cause.statement, cause.tuning)


def _cause(window: WindowResult, stall: Stall) -> _Cause:
    for outage in window.outages:
        began = outage.second or 0
        lasted_s = (
            window.throughput.elapsed_seconds
            if outage.recovery_seconds is None
            else outage.recovery_seconds
        )
        if began < stall.second + stall.seconds and stall.second < began + lasted_s:
            return _Cause("outage", f"while {outage.endpoint} could do no work", "Read its log.")
    server = window.server_activity
    if server and server.seconds:
        for seen in (each for each in server.stalls if each.second == stall.second):
            if 2 * seen.readings * server.reading_every_s > stall.seconds:
                return _seen_on_the_server(window, seen)
            if stall.seconds > 2 * server.reading_every_s:
                return _Cause(
                    "outage",
                    "and the server did not answer the observer either",
                    "Look for a pause of its process, its machine or the network.",
                )
    return _Cause("unknown", "and no reading of the server falls in that time", _READ_THE_LOG)


def _seen_on_the_server(window: WindowResult, seen: StallActivity) -> _Cause:
    longest, longest_s = seen.longest_statement, seen.longest_statement_s or 0
    blocker = seen.blockers[0] if seen.blockers else None
    if seen.blocked_seconds or (seen.lock_waiting or 0) >= 1:
        statement = (blocker and blocker.statement) or longest
        holder = f" held by {blocker_phrase(blocker)}" if blocker else ""
        waited = f"while {statement or 'statements'} waited for a lock{holder}"
        if blocker and blocker.is_vacuum:
            return _Cause("vacuum", waited, NO_TRUNCATION, statement)
        return _Cause("lock_wait", waited, "Find out what kept that lock held.", statement)
    if (full := seen.checkpoint_share or 0) >= window.server.kind.facts.full_redo_share:
        cure, tuning = larger_log(window)
        state = f"with the {terms_of(window).log} {full:.0%} full"
        return _Cause("checkpoint", state, cure, tuning=tuning)
    if on_disk := shares_the_disk(seen, seen.checkpoint_running, window.concurrency):
        cure = "Give the server a faster disk, or raise checkpoint_timeout and max_wal_size."
        return _Cause("checkpoint", f"while a checkpoint ran and {on_disk}", cure)
    if on_disk := shares_the_disk(seen, seen.vacuum_running, window.concurrency):
        return _Cause("vacuum", f"while autovacuum ran and {on_disk}", QUIETER_VACUUM)
    if longest == COMMIT and longest_s >= LONG_S:
        took = f"while COMMIT took {longest_s:g} s"
        if waits := commit_waits(window):
            return _Cause("commit_flush", took, " ".join(waits), COMMIT)
        return _Cause("unknown", took, _READ_THE_LOG, COMMIT)
    if (others := seen.other_running or 0) >= OTHERS_RUNNING:
        running = f"while other clients had {others:.1f} statements running"
        return _Cause("other_load", running, "Stop them.")
    if longest and longest_s >= LONG_S:
        ran = f"while {longest} ran for {longest_s:g} s"
        return _Cause("slow_statement", ran, "Read its plan.", longest)
    if seen.own_running == 0 and (window.driver.saturated or window.leases.lost_workers):
        return _Cause("driver", "while the server was idle", "Look at the workers' machines.")
    if wait := commonest_wait(seen):
        return _Cause("unknown", f"and {wait}", _READ_THE_LOG)
    return _Cause("unknown", "and the server showed no lock wait or long statement", _READ_THE_LOG)
