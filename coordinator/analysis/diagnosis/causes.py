"""Each rule looks at a window's evidence for one cause, and says nothing unless it is there.

The rules go by counts, plans and medians where they can, since a busy machine distorts means.
"""

from collections.abc import Iterator

from coordinator.analysis.verdict.cautions import rate_is_met
from coordinator.evidence.observation import Blocker, Diagnosis, ServerActivity, StatementTime
from coordinator.evidence.window import WindowResult
from shared.base.phrases import counted, format_size
from shared.workload.statements import COMMIT

BAD_PLAN_SHARE = 0.03  # Of statement time, for all statements with a bad plan together.
DOMINANT_SHARE = 0.6
FEWEST_SAMPLES = 10
MOST_NAMED = 3
BLOCKED_SHARE = 0.05  # Of the window.
LOCK_WAIT_SHARE = 0.5  # Of the customer sessions' time.
MISSES_A_STATEMENT = 0.05
FEWEST_MISSES = 200
OTHERS_RUNNING = 0.6  # Statements of other clients, at the average moment.
OTHERS_SHARE = 0.25  # Of tipoc's own count.
FEWEST_OTHERS = 2000
COMMIT_SHARE = 0.35
SLOW_COMMIT_MS = 1.0
SLOW_NETWORK_MS = 1.0
NETWORK_SHARE = 0.3  # Of the customer sessions' time.
BUSY_HOST = 0.85
IDLE_HOST = 0.7
FEW_RUNNING = 1.5
MOSTLY_THINKING = 0.8  # Of the customer sessions' time.

Causes = Iterator[Diagnosis]


def _server(window: WindowResult) -> ServerActivity:
    return window.server_activity or ServerActivity()


def _session_s(window: WindowResult) -> float:
    return window.concurrency * window.throughput.elapsed_seconds


def _is_thinking(window: WindowResult) -> bool:
    """Whether pauses fill the time, by the median: a few hundred say little about their mean."""
    think_ms, busy_ms = 1000 * window.think_time_seconds, window.all_transactions.latency_ms.p50
    return busy_ms is not None and think_ms > MOSTLY_THINKING * (think_ms + busy_ms)


def _is_paced(window: WindowResult) -> bool:
    return _is_thinking(window) or bool(window.open_loop and rate_is_met(window.open_loop))


def _cost(statement: StatementTime) -> str:
    return (
        f"{statement.id} took {statement.time_share:.0%} of statement time, at "
        f"{statement.mean_ms or 0:,.2f} ms each"
    )


def _typical_share(window: WindowResult, statement: StatementTime) -> float:
    """The statement's share of time by medians, which a few long waits do not move."""
    total = sum(each.count * (each.p50_ms or 0) for each in window.statements)
    return statement.count * (statement.p50_ms or 0) / total if total else 0.0


def blocker_phrase(blocker: Blocker) -> str:
    who = "another client" if blocker.other_client else "one of tipoc's own sessions"
    doing = f"running {blocker.sql}" if blocker.sql else "idle in its transaction"
    who = who if blocker.proven else f"probably {who}"
    return f"{who} (session {blocker.session}, user {blocker.user}, {doing})"


def _is_blocked(window: WindowResult) -> bool:
    server = _server(window)
    readings = server.seconds / server.reading_every_s
    return (server.blocked_seconds or 0) >= max(2, BLOCKED_SHARE * readings)


def _blocked(window: WindowResult, statement: str | None, rest: str) -> Diagnosis:
    server = _server(window)
    stalled_s = sum(stall.seconds for stall in window.stalls if stall.cause == "lock_wait")
    waited = f"waited for a lock, for up to {server.longest_statement_s or 0:g} s"
    stalled = f", and work stalled for {stalled_s:,} s" if stalled_s else ""
    text = f"{statement or 'Statements'} {waited}{stalled}. {rest}"
    return Diagnosis("lock_wait", text, statement)


def blocked_by_another_client(window: WindowResult) -> Causes:
    server = _server(window)
    found = [each for each in server.blockers if each.other_client]
    if found and _is_blocked(window):
        rest = f"The holder was {blocker_phrase(found[0])}. Stop that client, and run again."
        yield _blocked(window, found[0].statement or server.longest_statement, rest)


def blocked_by_someone(window: WindowResult) -> Causes:
    server = _server(window)
    if _is_blocked(window) and not server.blockers and not window.driver.saturated:
        grants = [x.grant for x in server.unreadable if x.grant and x.what == "who blocks whom"]
        rest = "Look for a long transaction or a table lock of another client."
        rest += f" tipoc can name the holder after {grants[0]}." if grants else ""
        yield _blocked(window, server.longest_statement, rest)


def bad_plan(window: WindowResult) -> Causes:
    flagged = [each for each in window.statements if each.plan_problem]
    if sum(each.time_share for each in flagged) < BAD_PLAN_SHARE:
        return
    by_problem: dict[str, list[StatementTime]] = {}
    for each in flagged:
        by_problem.setdefault(str(each.plan_problem).partition(" (")[0], []).append(each)
    for each, *alike in list(by_problem.values())[:MOST_NAMED]:
        more = f", like those of {counted(len(alike), 'other statement')}" if alike else ""
        yield Diagnosis(
            "slow_statement",
            f"{_cost(each)}. Its plan {each.plan_problem}{more}. Check that table's indexes with "
            "SHOW CREATE TABLE, and renew its statistics with ANALYZE TABLE.",
            each.id,
        )


def dominant_statement(window: WindowResult) -> Causes:
    for each in window.statements[:1]:
        share = min(each.time_share, _typical_share(window, each))
        if each.id != COMMIT and each.samples >= FEWEST_SAMPLES and share >= DOMINANT_SHARE:
            text = f"{_cost(each)}. Read its plan in the report, and try it by hand."
            yield Diagnosis("slow_statement", text, each.id)


def other_load(window: WindowResult) -> Causes:
    server, ours = _server(window), window.throughput.executed_statement_count
    facts, seen = [], sum(each.seconds for each in server.others)
    running = server.other_running or 0
    if running >= OTHERS_RUNNING and seen > 1:
        first = server.others[0]
        facts.append(
            f"Other clients had {running:.1f} statements running on average, such as "
            f"{first.sql} (user {first.user})."
        )
    if (count := server.other_statements or 0) >= max(FEWEST_OTHERS, OTHERS_SHARE * ours):
        facts.append(f"The server ran {count:,} statements beside tipoc's {ours:,}.")
    if facts:
        yield Diagnosis(
            "other_load", f"{' '.join(facts)} Run again on a server that is left alone."
        )


def _misses(window: WindowResult) -> str | None:
    server, ours = _server(window), window.throughput.executed_statement_count
    misses = server.buffer_pool_misses or 0
    if misses < max(FEWEST_MISSES, MISSES_A_STATEMENT * ours):
        return None
    return (
        f"The server read {misses / server.seconds:,.0f} pages a second from disk, "
        f"{misses / max(1, ours):.2f} for each statement"
    )


def _pool_is_full(server: ServerActivity) -> bool:
    return 2 * (server.buffer_pool_evictions or 0) >= (server.buffer_pool_misses or 0)


def small_buffer_pool(window: WindowResult) -> Causes:
    misses = _misses(window)
    if misses and _pool_is_full(_server(window)):
        size = window.server.variables.get("innodb_buffer_pool_size", "")
        pool = f"buffer pool of {format_size(int(size))}" if size.isdecimal() else "buffer pool"
        text = f"{misses}, since its {pool} is full. Raise innodb_buffer_pool_size."
        yield Diagnosis("buffer_pool", text)


def cold_cache(window: WindowResult) -> Causes:
    misses = _misses(window)
    if misses and not _pool_is_full(_server(window)):
        text = f"{misses}, while its buffer pool was still filling. Raise pressure.warmup."
        yield Diagnosis("cold_cache", text)


def driver(window: WindowResult) -> Causes:
    if window.driver.saturated:
        yield Diagnosis(
            "driver",
            f"The driver held the database back. {window.driver.reasons[0]} Add workers, on cores "
            "that nothing else uses.",
        )


def slow_commits(window: WindowResult) -> Causes:
    for each in window.statements:
        if (
            each.id == COMMIT
            and (each.p50_ms or 0) >= SLOW_COMMIT_MS
            and min(each.time_share, _typical_share(window, each)) >= COMMIT_SHARE
        ):
            names = "innodb_flush_log_at_trx_commit", "sync_binlog"
            variables = window.server.variables
            settings = " and ".join(f"{x} = {variables[x]}" for x in names if x in variables)
            yield Diagnosis(
                "commit_flush",
                f"{_cost(each)}{f', with {settings}' if settings else ''}. Look at the log's disk "
                "and at synchronous replication. More sessions let commits share a flush.",
                COMMIT,
            )


def slow_network(window: WindowResult) -> Causes:
    trip, trips = window.round_trip_ms, window.round_trips
    if trip and trips and trip.fastest >= SLOW_NETWORK_MS:
        in_server_ms = sum(each.count * (each.p50_ms or 0) for each in window.statements)
        busy_ms = min(1000 * _session_s(window), in_server_ms + trips * (trip.p50 or trip.fastest))
        share = min(1, trips * trip.fastest / busy_ms)
        if share >= NETWORK_SHARE:
            yield Diagnosis(
                "network",
                f"A bare round trip takes {trip.fastest:.2f} ms at best, and {trips:,} of them "
                f"took {share:.0%} of the sessions' time. Move the workers nearer to the server, "
                "take out any proxy, or add sessions.",
            )


def own_lock_waits(window: WindowResult) -> Causes:
    server = _server(window)
    waited_s = (server.lock_wait_ms or 0) / 1000
    if waited_s >= LOCK_WAIT_SHARE * _session_s(window) or (
        _is_blocked(window) and server.blockers
    ):
        statement = next((x.statement for x in server.blockers if x.statement), None)
        where = f", most often in {statement}" if statement else ""
        if server.lock_wait_ms is None or server.lock_waits is None:
            readings = counted(server.blocked_seconds or 0, "reading")
            seen = f"were seen in long waits for row locks at {readings}"
        else:
            waits = counted(server.lock_waits, "wait")
            seen = f"waited {waited_s:,.1f} s for row locks, in {waits}"
        yield Diagnosis(
            "lock_wait",
            f"Sessions {seen}{where}. Try a larger world, fewer sessions, or a profile with no "
            "hot spot.",
            statement,
        )


def full_redo_log(window: WindowResult) -> Causes:
    if (share := _server(window).checkpoint_share or 0) >= window.server.kind.facts.full_redo_share:
        yield Diagnosis(
            "checkpoint",
            f"The redo log was up to {share:.0%} full, so writes waited for pages to be flushed. "
            "Enlarge the redo log, or raise innodb_io_capacity.",
        )


def offered_rate(window: WindowResult) -> Causes:
    if window.open_loop and _is_paced(window):
        # The loop has only the rate with which the run began, and `rate=N` may have changed it.
        rates = {each.rate for each in window.stretches} or {window.open_loop.rate}
        if len(rates) == 1:
            yield Diagnosis(
                "offered_rate",
                f"The database kept up with the {rates.pop():,g} transactions a second that "
                "were offered. Raise pressure.rate to find its limit.",
            )
    elif _is_thinking(window):
        yield Diagnosis(
            "offered_rate",
            f"The sessions spent most of their time in pauses of {window.think_time_seconds:g} s. "
            "Raise pressure.concurrency or lower pressure.think_time to find the database's limit.",
        )


def too_few_sessions(window: WindowResult) -> Causes:
    server, sessions = _server(window), window.concurrency
    if _is_paced(window) or window.stalls or len(window.stretches) > 1:
        return
    if server.host_cores and sessions < server.host_cores:
        fact = f"{counted(sessions, 'session')} cannot keep {server.host_cores:g} cores busy"
    elif sessions == 1:
        fact = "One session sends one statement at a time"
    elif (
        server.own_running is not None
        and server.own_running < FEW_RUNNING
        and (server.host_cpu_share or 0) < IDLE_HOST
    ):
        fact = f"The server ran only {server.own_running:.1f} statements at a time, on average"
    else:
        return
    yield Diagnosis(
        "too_few_sessions",
        f'{fact}. Raise pressure.concurrency, or set pressure.mode to "ceiling".',
    )


def busy_cpu(window: WindowResult) -> Causes:
    server = _server(window)
    if _is_paced(window) or not (server.host_cores and server.seconds):
        return
    cores, busy = server.host_cores, server.host_cpu_share or 0
    used = None if server.server_cpu_ms is None else server.server_cpu_ms / 1000 / server.seconds
    if max(busy, (used or 0) / cores) < BUSY_HOST:
        return
    text = f"The server's machine was {busy:.0%} busy on its {cores:g} cores."
    advice = "Give the server more cores."
    if used is not None:
        text += f" The server used {used:.1f} of them"
        if window.server.shares_driver_host:
            ours = window.driver.cpu_seconds / window.throughput.elapsed_seconds
            text += f", and the driver {ours:.1f}"
            advice = "Give the server more cores, or move the workers to another machine."
            if used + ours < IDLE_HOST * busy * cores:
                advice = "Other programs took the rest: stop them."
        text += "."
    yield Diagnosis("server_cpu", f"{text} {advice}")
