"""intervals.csv, added up as it is read, and the bounds that it sets on a window's latencies."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from math import ceil
from pathlib import Path

from attrs import Factory, define

from coordinator.analysis.journal.replay import WindowRecord
from coordinator.analysis.verdict.gaps import StallFinder
from coordinator.evidence.limits import MOST_SECONDS, MOST_WINDOWS, bounded_lines
from coordinator.evidence.receipt import INTERVALS
from coordinator.evidence.side_files import Second, read_seconds
from coordinator.evidence.window import WindowResult
from coordinator.guard.checks import Unsound, require
from shared.protocol.window import MAINTENANCE_SESSIONS, market_sessions

_BUCKET_WIDTH = 1.02  # Histograms round a latency by less than this.
_ROUNDING_MS = 0.01


@define
class LatencyBounds:
    """A second's p99 says that so many of its transactions took at least that long."""

    at_least: Counter[float] = Factory(Counter)  # By latency, to three digits.
    highest_ms: float = 0.0
    highest_begun_inside_ms: float = 0.0  # Of the seconds in which none can have begun earlier.

    def add(self, second: Second) -> None:
        if not (second.p50_ms and second.p99_ms and second.max_ms):
            return
        self.highest_ms = max(self.highest_ms, second.max_ms)
        if second.max_ms <= second.second * 1000:
            self.highest_begun_inside_ms = max(self.highest_begun_inside_ms, second.max_ms)
        count, counted = second.transactions, 0
        for share, value in ((1, second.max_ms), (0.99, second.p99_ms), (0.5, second.p50_ms)):
            so_slow = count - ceil(share * count) + 1 if count else 0
            self.at_least[float(f"{value:.3g}")] += so_slow - counted
            counted = so_slow

    def lowest_ms(self, share: float, most: int, begun_earlier: int) -> float:
        """A percentile's lower bound among `most` transactions, without those begun earlier."""
        slower = -begun_earlier
        for value in sorted(self.at_least, reverse=True):
            slower += self.at_least[value]
            if slower > most - ceil(share * most):
                return value
        return 0.0


def require_latencies(
    stated: WindowResult, record: WindowRecord, bounds: LatencyBounds, transactions: int
) -> None:
    """The seconds go by where a transaction ended, and the window by where it began."""
    latency, late, outcomes = stated.all_transactions.latency_ms, stated.ended_late, stated.outcomes
    given_up = outcomes.errors + outcomes.blocked + outcomes.unknown + outcomes.abandoned
    most = transactions + given_up + late.count
    workers = max(1, len(stated.workers))
    each = ceil(stated.concurrency / workers)
    market = market_sessions(each, stated.declared_mix, stated.think_time_seconds)
    # A command, or a market that lagged, may have added sessions in the warm-up.
    sessions = max(stated.concurrency + workers * market, sum(record.early_sessions.values()))
    begun_earlier = sessions + workers * MAINTENANCE_SESSIONS if stated.warmup_seconds else 0
    high = max(bounds.highest_ms, late.max_ms or 0)
    slowest = bounds.highest_begun_inside_ms if begun_earlier else bounds.highest_ms
    require(
        late.count <= sum(outcomes.outside_window.values()) + given_up
        or stated.leases.lost_workers,
        "ended_late counts more transactions than ended outside the window.",
    )
    if latency.p95 is not None or latency.p999 is not None:
        upper = [x or 0 for x in (latency.p90, latency.p95, latency.p99, latency.p999, latency.max)]
        require(upper == sorted(upper), "The p90, p95, p99, p999 and max latencies do not rise.")
    for name, given, low in (
        ("p50", latency.p50, bounds.lowest_ms(0.5, most, begun_earlier)),
        ("p99", latency.p99, bounds.lowest_ms(0.99, most, begun_earlier)),
        ("max", latency.max, max(slowest, late.max_ms or 0)),
    ):
        require(
            low / _BUCKET_WIDTH - _ROUNDING_MS
            <= (given or 0)
            <= high * _BUCKET_WIDTH + _ROUNDING_MS,
            f"The {name} latency is given as {given} ms, but {INTERVALS} puts it between "
            f"{low} and {high}.",
        )


@define
class SecondTotals:
    """The rows of one window."""

    count: int = 0
    in_order: bool = True
    statements: int = 0
    transactions: int = 0
    retries: int = 0
    errors: int = 0
    by_type: Counter[str] = Factory(Counter)
    unbalanced: int | None = None  # The first second whose types do not add up.
    latency: LatencyBounds = Factory(LatencyBounds)
    stalls: StallFinder = Factory(StallFinder)
    # For each second, so that any stretch can be added up.
    each_statements: "array[float]" = Factory(lambda: array("d"))
    each_transactions: "array[float]" = Factory(lambda: array("d"))
    each_errors: "array[float]" = Factory(lambda: array("d"))

    def add(self, second: Second, aside: Collection[str] = ()) -> None:
        self.in_order &= second.second == self.count
        self.count += 1
        self.statements += second.statements
        self.transactions += second.transactions
        self.retries += second.retries
        self.errors += second.errors
        self.by_type.update(second.counts)
        in_all = sum(count for kind, count in second.counts.items() if kind not in aside)
        if self.unbalanced is None and second.transactions != in_all:
            self.unbalanced = second.second
        self.latency.add(second)
        self.stalls.add(second)
        self.each_statements.append(second.statements)
        self.each_transactions.append(second.transactions)
        self.each_errors.append(second.errors)


def read_intervals(
    path: Path, name: str, types: Collection[str], aside: Mapping[int, Collection[str]]
) -> dict[int, SecondTotals]:
    """Each window's totals, by its number. `aside` has the types that its headline leaves out."""
    windows: defaultdict[int, SecondTotals] = defaultdict(SecondTotals)
    with path.open("rb") as file:
        for second in read_seconds((line for _, line in bounded_lines(file, name)), name, types):
            windows[second.window].add(second, aside.get(second.window, ()))
            if len(windows) > MOST_WINDOWS or windows[second.window].count > MOST_SECONDS:
                raise Unsound(
                    f"{name} holds more than a run can: {MOST_WINDOWS:,} windows of "
                    f"{MOST_SECONDS:,} seconds."
                )
    return dict(windows)
