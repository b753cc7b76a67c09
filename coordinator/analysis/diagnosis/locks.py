"""The rules that name waits for locks."""

from coordinator.analysis.diagnosis.vacuum import NO_TRUNCATION
from coordinator.analysis.diagnosis.waits import FEWEST_READINGS, LOCKS, share_waiting
from coordinator.analysis.diagnosis.window_facts import (
    Causes,
    event_at,
    event_sentence,
    server_of,
    session_s,
    sessions_times,
)
from coordinator.evidence.observation import HIDDEN_SQL, Blocker, Diagnosis
from coordinator.evidence.window import WindowResult
from shared.base.phrases import counted
from shared.workload.profiles import CANONICAL

BLOCKED_SHARE = 0.05  # Of the window.
LOCK_WAIT_SHARE = 0.5  # Of the customer sessions' time.


def blocker_phrase(blocker: Blocker) -> str:
    if blocker.is_vacuum:
        return f"autovacuum (session {blocker.session})"
    who = "another client" if blocker.other_client else "one of tipoc's own sessions"
    doing = f"running {blocker.sql}" if blocker.sql else "idle in its transaction"
    doing = "whose statement tipoc may not see" if blocker.sql == HIDDEN_SQL else doing
    who = who if blocker.proven else f"probably {who}"
    return f"{who} (session {blocker.session}, user {blocker.user}, {doing})"


def _is_blocked(window: WindowResult) -> bool:
    server = server_of(window)
    readings = server.seconds / server.reading_every_s
    return (server.blocked_seconds or 0) >= max(2, BLOCKED_SHARE * readings)


def _blocked(
    window: WindowResult, statement: str | None, rest: str, code: str = "lock_wait"
) -> Diagnosis:
    server = server_of(window)
    stalled_s = sum(stall.seconds for stall in window.stalls if stall.cause == code)
    how_long = f", for up to {x:g} s" if (x := server.longest_statement_s) else ""
    stalled = f", and work stalled for {stalled_s:,} s" if stalled_s else ""
    text = f"{statement or 'Statements'} waited for a lock{how_long}{stalled}. {rest}"
    return Diagnosis(code, text, statement)


def blocked_by_another_client(window: WindowResult) -> Causes:
    server = server_of(window)
    found = [each for each in server.blockers if each.other_client]
    if found and _is_blocked(window):
        event = event_at(window, found[0].first_second)
        advice = event_sentence(event) if event else "Stop that client, and run again."
        code, advice = ("vacuum", NO_TRUNCATION) if found[0].is_vacuum else ("lock_wait", advice)
        rest = f"The holder was {blocker_phrase(found[0])}. {advice}"
        yield _blocked(window, found[0].statement or server.longest_statement, rest, code)


def blocked_by_someone(window: WindowResult) -> Causes:
    server = server_of(window)
    if _is_blocked(window) and not server.blockers and not window.driver.saturated:
        events = (event_at(window, x.second) for x in window.stalls if x.cause == "lock_wait")
        rest = "The server did not show the holder. " + next(
            map(event_sentence, filter(None, events)),
            "Look for a long transaction or a table lock.",
        )
        grants = [x.grant for x in server.unreadable if x.grant and x.what == "who blocks whom"]
        rest += f" tipoc can name the holder after {grants[0]}." if grants else ""
        yield _blocked(window, server.longest_statement, rest)


def own_lock_waits(window: WindowResult) -> Causes:
    server = server_of(window)
    waited_s = (server.lock_wait_ms or 0) / 1000
    if server.wait_events and server.seconds >= FEWEST_READINGS:  # No counter has that time.
        waited_s = (server.lock_waiting or 0) * server.seconds
    if waited_s >= LOCK_WAIT_SHARE * session_s(window) or (_is_blocked(window) and server.blockers):
        statement = next((x.statement for x in server.blockers if x.statement), None)
        where = f", most often in {statement}" if statement else ""
        if server.wait_events:
            share = share_waiting(server, LOCKS, window.concurrency)
            seen = f"spent {share:.0%} of their time waiting for locks"
        elif server.lock_wait_ms is None or server.lock_waits is None:
            readings = counted(server.blocked_seconds or 0, "reading")
            seen = f"were seen in long waits for row locks at {readings}"
        else:
            waits = counted(server.lock_waits, "wait")
            seen = f"waited {waited_s:,.1f} s for row locks, in {waits}"
        fewer = sessions_times(window, 1 / 2, 1 / 4)
        cures = ["a larger world", *(["fewer sessions"] if fewer else [])]
        if window.workload_profile.name != CANONICAL:
            cures.append("a profile with no hot spot")
        text = f"Sessions {seen}{where}. Try {', or '.join(cures)}."
        yield Diagnosis("lock_wait", text, statement, fewer)
