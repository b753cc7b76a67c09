"""Why a window's throughput is what it is: a pure function of its evidence."""

from collections.abc import Callable, Iterator

from attrs import evolve

from coordinator.analysis.diagnosis import load, locks, machines, statements, storage, vacuum
from coordinator.analysis.diagnosis.queries import of_the_trading, queries_beside
from coordinator.analysis.diagnosis.stall_causes import stall_cause
from coordinator.analysis.diagnosis.waits import commonest_wait
from coordinator.analysis.diagnosis.window_facts import cost_phrase, is_of_a_search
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
    locks.blocked_by_another_client,
    statements.bad_plan,
    locks.blocked_by_someone,
    long_stalls,
    load.other_load,
    vacuum.held_back_vacuum,
    storage.small_cache,
    load.driver,
    load.offered_rate,  # What follows it takes time, but does not limit a load that is paced.
    storage.frequent_checkpoints,
    machines.disk_behind_slow_commits,
    queries_beside,
    storage.slow_commits,
    load.slow_network,
    locks.own_lock_waits,
    statements.dominant_statement,
    storage.full_log,
    vacuum.busy_vacuum,
    machines.slow_disk,
    load.too_few_sessions,
    storage.cold_cache,
    machines.uneven_nodes,
    machines.busy_local_server,
    machines.busy_host,
)
_WITHOUT_CUSTOMERS: tuple[Rule, ...] = (load.driver, statements.dominant_statement)


def diagnosed(window: WindowResult) -> WindowResult:
    """The window with its diagnosis, and the cause of each stall."""
    if not window.throughput.elapsed_seconds:
        return window
    stalls = [evolve(each, cause=stall_cause(window, each).code) for each in window.stalls]
    window = evolve(window, stalls=stalls)
    trading, rules = of_the_trading(window), RULES if window.concurrency else _WITHOUT_CUSTOMERS
    found = [each for rule in rules for each in rule(window if rule is queries_beside else trading)]
    if window.concurrency and not found:
        found = [_unknown(trading)]
    distinct: dict[tuple[str, str | None], Diagnosis] = {}
    for each in (*found, *_stalls(window)):
        statement = each.statement if each.code == "slow_statement" else None
        distinct.setdefault((each.code, statement), each)
    return evolve(window, diagnosis=list(distinct.values()))


def _unknown(window: WindowResult) -> Diagnosis:
    server = window.server_activity
    text = "No statement, lock, cache or round trip stands out."
    if commit := storage.costly_commit(window):
        text = f"{cost_phrase(commit)}, but no known setting makes it wait for a flush."
    if server and server.own_running is not None and not window.queries:
        text += f" On average, {server.own_running:.1f} statements were seen running at a time."
    if server and (wait := commonest_wait(server)):
        text += f" Among them, {wait}."
    if shares := [x.cpu_share for x in machines.well_seen(window) if x.cpu_share is not None]:
        text += f" Its {'busiest ' * (len(shares) > 1)}machine was {max(shares):.0%} busy."
    elif not (server and server.host_cores):
        text += (
            " Its CPU and disks were not seen. To see them, list a node_exporter that answers on "
            "each of its machines in target.host_metrics."
        )
    for grant in dict.fromkeys(x.grant for x in (server.unreadable if server else ()) if x.grant):
        text += f" tipoc would see more after {grant}."
        break
    if window.stalls:
        text += f" {next(_stalls(window)).text}"
    if not is_of_a_search(window):
        text += " A ceiling search shows whether more sessions help."
    return Diagnosis(UNKNOWN, text)
