"""What stopped a ceiling, and what accounts for the difference between two sets of windows."""

from collections.abc import Sequence

from attrs import evolve, frozen

from coordinator.analysis.comparison.ratios import welch_ratio
from coordinator.analysis.server_terms import terms_of
from coordinator.evidence.experiments import CeilingRun, ComparisonVerdict, Pair, windows_by_side
from coordinator.evidence.observation import TOTALS, Diagnosis
from coordinator.evidence.window import WindowResult
from shared.workload.statements import COMMIT

ROUND_TRIPS = "round trips"
MOST_LISTED = 5
WORTH_TELLING = 0.1  # Of the faster side's time for a transaction.
COUNTERS_DIFFER_BY = 1.5
FEWEST_COUNTED = 100
# The disks' bytes are the whole machine's, with whatever else it does.
_OWN_TOTALS = tuple(x for x in TOTALS if x not in ("disk_read_bytes", "disk_write_bytes"))
# Each kind of storage counts its pages, rows and log in its own way.
_COMMON_TOTALS = ("deadlocks", "server_cpu_ms")
# None says what holds a database back: they say that it was not pushed.
_NO_LIMIT = ("too_few_sessions", "offered_rate", "driver")


@frozen
class Difference:
    """Each side's figure is for one transaction of the mix, on average."""

    name: str
    a: float
    b: float


@frozen
class PooledTime:
    """The time of one statement, over several windows."""

    mean_ms: float
    ms_per_transaction: float  # Of the mix, on average.


@frozen
class StatementPair:
    name: str
    a: PooledTime
    b: PooledTime


@frozen
class Account:
    statements: list[Difference]  # In milliseconds. The largest difference comes first.
    counters: list[Difference]
    a_ms: float  # All statements and round trips together.
    b_ms: float
    side_by_side: list[StatementPair]  # All that both sides timed, the costliest first.
    is_proved: bool = True  # If no difference is proved, nothing accounts for one.


def what_stopped(run: CeilingRun) -> tuple[WindowResult, Diagnosis] | None:
    """The main cause at the ceiling's step, or at the next one up if it was not yet pushed."""
    if not (run.ceiling.observed and (best := run.best_step)):
        return None
    above = sorted((x for x in run.steps if _pressure(x) > _pressure(best)), key=_pressure)
    main = ((step, cause) for step in (best, *above) for cause in step.diagnosis[:1])
    return next(
        ((x, cause) for x, cause in main if x.measured and cause.code not in _NO_LIMIT), None
    )


def _pressure(window: WindowResult) -> tuple[float, int]:
    return window.open_loop.rate if window.open_loop else 0, window.concurrency


def account_for(a: Sequence[WindowResult], b: Sequence[WindowResult]) -> Account | None:
    """The windows may be of any runs and servers. None unless both sides were observed."""
    a, b = ([x for x in side if x.statements and x.all_transactions.count] for side in (a, b))
    if not (a and b):
        return None
    in_a, in_b = _pooled_times(a), _pooled_times(b)
    both = [StatementPair(name, in_a[name], in_b[name]) for name in in_a if name in in_b]
    both.sort(key=lambda each: -max(each.a.ms_per_transaction, each.b.ms_per_transaction))
    times = [Difference(x.name, x.a.ms_per_transaction, x.b.ms_per_transaction) for x in both]
    a_total, b_total = sum(x.a for x in times), sum(x.b for x in times)
    times = [x for x in times if abs(x.b - x.a) > WORTH_TELLING * min(a_total, b_total)]
    of_each = [[_pooled_times([window]) for window in side] for side in (a, b)]
    times = [
        each
        for each in times
        if _is_beyond_noise(
            *([x[each.name].ms_per_transaction for x in side if each.name in x] for side in of_each)
        )
    ]
    times.sort(key=lambda each: -abs(each.b - each.a))
    is_mixed = len({each.server.kind.facts.storage for each in (*a, *b)}) > 1
    counters = [
        evolve(found, name=terms_of(a[0]).name_for(name))
        for name in (_COMMON_TOTALS if is_mixed else _OWN_TOTALS)
        if (found := _counter(name, a, b))
    ]
    counters.sort(key=lambda each: min(each.a, each.b) / max(each.a, each.b))
    return Account(times[:MOST_LISTED], counters[:MOST_LISTED], a_total, b_total, both)


def account_for_pairs(pairs: Sequence[Pair], verdict: ComparisonVerdict) -> Account | None:
    account = account_for(*windows_by_side([pair for pair in pairs if pair.ratio]))
    low, high = verdict.interval or (1, 1)
    if account and low <= 1 <= high:
        return evolve(account, statements=[], counters=[], is_proved=False)
    return account


def _is_beyond_noise(a: Sequence[float], b: Sequence[float]) -> bool:
    """By how each side's windows vary. One odd window, such as a checkpoint's, proves nothing."""
    if not (a and b and (highest := max(*a, *b))):
        return False
    floor = highest / 1000  # A count of zero has no logarithm.
    low, high = welch_ratio(*([x + floor for x in side] for side in (a, b))).interval or (1, 1)
    return not low <= 1 <= high


def _pooled_times(windows: Sequence[WindowResult]) -> dict[str, PooledTime]:
    """A short window may hold no sample of a statement, so all their samples are pooled."""
    transactions = sum(window.all_transactions.count for window in windows)
    found: dict[str, list[tuple[int, int, float]]] = {}
    for window in windows:
        for each in window.statements:
            found.setdefault(each.id, []).append((each.count, each.samples, each.mean_ms or 0))
        if (trip := window.round_trip_ms) and window.round_trips:
            found.setdefault(ROUND_TRIPS, []).append((window.round_trips, 1, trip.fastest))
    found.setdefault(COMMIT, [(0, 1, 0)])
    times = {}
    for name, parts in found.items():
        if samples := sum(samples for _, samples, _ in parts):
            mean_ms = sum(samples * mean_ms for _, samples, mean_ms in parts) / samples
            executions = sum(count for count, _, _ in parts)
            times[name] = PooledTime(mean_ms, mean_ms * executions / transactions)
    return times


def _counter(name: str, *sides: Sequence[WindowResult]) -> Difference | None:
    rates, of_each, most = [], [], 0
    for side in sides:
        counts = [(getattr(x.server_activity, name, None), x.all_transactions.count) for x in side]
        if not (known := [(count, of) for count, of in counts if count is not None]):
            return None
        total = sum(count for count, _ in known)
        rates.append(total / sum(of for _, of in known))
        of_each.append([count / of for count, of in known])
        most = max(most, total)
    differs = most >= FEWEST_COUNTED and max(rates) >= COUNTERS_DIFFER_BY * min(rates)
    return Difference(name, *rates) if differs and _is_beyond_noise(*of_each) else None
