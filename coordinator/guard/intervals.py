"""intervals.csv, added up as it is read, since a long run's rows outgrow memory."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from attrs import Factory, define

from coordinator.analysis.stalls import StallFinder
from coordinator.evidence.intervals import Second, read_seconds
from coordinator.evidence.limits import MOST_SECONDS, MOST_WINDOWS, bounded_lines
from coordinator.guard.checks import Unsound
from coordinator.guard.latency_bounds import LatencyBounds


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

    def add(self, second: Second) -> None:
        self.in_order &= second.second == self.count
        self.count += 1
        self.statements += second.statements
        self.transactions += second.transactions
        self.retries += second.retries
        self.errors += second.errors
        self.by_type.update(second.counts)
        if self.unbalanced is None and second.transactions != sum(second.counts.values()):
            self.unbalanced = second.second
        self.latency.add(second)
        self.stalls.add(second)
        self.each_statements.append(second.statements)
        self.each_transactions.append(second.transactions)
        self.each_errors.append(second.errors)


def read_intervals(path: Path, name: str, types: Collection[str]) -> dict[int, SecondTotals]:
    """By window."""
    windows: defaultdict[int, SecondTotals] = defaultdict(SecondTotals)
    with path.open("rb") as file:
        for second in read_seconds((line for _, line in bounded_lines(file, name)), name, types):
            windows[second.window].add(second)
            if len(windows) > MOST_WINDOWS or windows[second.window].count > MOST_SECONDS:
                raise Unsound(
                    f"{name} holds more than a run can: {MOST_WINDOWS:,} windows of "
                    f"{MOST_SECONDS:,} seconds."
                )
    return dict(windows)
