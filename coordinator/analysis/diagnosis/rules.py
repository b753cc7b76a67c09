"""Why a window's throughput is what it is: a pure function of its evidence."""

from collections.abc import Callable, Iterator

from attrs import evolve

from coordinator.analysis.diagnosis import causes
from coordinator.analysis.diagnosis.stall_causes import stall_cause
from coordinator.evidence.observation import Diagnosis
from coordinator.evidence.window import WindowResult

UNKNOWN = "unknown"
MUCH_STALLED = 0.1  # Of the window.

Rule = Callable[[WindowResult], Iterator[Diagnosis]]


def _stalls(window: WindowResult) -> Iterator[Diagnosis]:
    for stall in sorted(window.stalls, key=lambda each: -each.seconds):
        yield stall_cause(window, stall)


def long_stalls(window: WindowResult) -> Iterator[Diagnosis]:
    stalled_s = sum(stall.seconds for stall in window.stalls)
    if stalled_s >= MUCH_STALLED * window.throughput.elapsed_seconds:
        yield from (each for each in _stalls(window) if each.code != UNKNOWN)


# A cause stands above those that it brings about: a scan fills the CPU, empties the buffer pool
# and holds locks for longer, and a starved worker makes commits and round trips look slow.
RULES: tuple[Rule, ...] = (
    causes.blocked_by_another_client,
    causes.bad_plan,
    causes.blocked_by_someone,
    long_stalls,
    causes.other_load,
    causes.small_buffer_pool,
    causes.driver,
    causes.slow_commits,
    causes.slow_network,
    causes.own_lock_waits,
    causes.dominant_statement,
    causes.full_redo_log,
    causes.offered_rate,
    causes.too_few_sessions,
    causes.cold_cache,
    causes.busy_cpu,
)


def diagnosed(window: WindowResult) -> WindowResult:
    """The window with its diagnosis, and the cause of each stall."""
    if not window.throughput.elapsed_seconds:
        return window
    stalls = [evolve(each, cause=stall_cause(window, each).code) for each in window.stalls]
    window = evolve(window, stalls=stalls)
    found = [each for rule in RULES for each in rule(window)] or [_unknown(window)]
    distinct: dict[tuple[str, str | None], Diagnosis] = {}
    for each in (*found, *_stalls(window)):
        statement = each.statement if each.code == "slow_statement" else None
        distinct.setdefault((each.code, statement), each)
    return evolve(window, diagnosis=list(distinct.values()))


def _unknown(window: WindowResult) -> Diagnosis:
    server = window.server_activity
    text = "No statement, lock, cache or round trip stands out."
    if server and server.own_running is not None:
        text += f" The server ran {server.own_running:.1f} statements at a time, on average."
    if not (server and server.host_cores):
        text += " Its CPU and disks cannot be seen from here: look at them over the same seconds."
    for grant in dict.fromkeys(x.grant for x in (server.unreadable if server else ()) if x.grant):
        text += f" tipoc would see more after {grant}."
        break
    if window.stalls:
        text += f" {next(_stalls(window)).text}"
    return Diagnosis(UNKNOWN, f"{text} A ceiling search shows whether more sessions help.")
