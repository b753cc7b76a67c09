"""Adds up the workers' intervals. Only the latest seconds keep a histogram, so memory is flat."""

from collections import defaultdict

from attrs import Factory, define

from shared.latency import Histogram
from shared.tallies import FamilyTally, Interval
from shared.window import WindowPlan
from shared.workload.families import Family


@define
class Second:
    """One second of the whole fleet."""

    second: int
    counts: dict[Family, int] = Factory(lambda: dict.fromkeys(Family, 0))
    statements: int = 0
    retries: int = 0
    errors: int = 0
    workers: int = 0
    outage: bool = False
    backlog: int = 0
    cpu_s: float = 0.0
    p50_ms: float | None = None
    p99_ms: float | None = None
    max_ms: float | None = None

    @property
    def transactions(self) -> int:
        return sum(self.counts.values())


@define
class Strain:
    """What one worker reported of itself in the measured window."""

    seconds: float = 0.0
    transactions: int = 0
    cpu_s: float = 0.0
    lag_s: float = 0.0
    lease_wait_s: float = 0.0
    held_s: float = 0.0


class Measurement:
    def __init__(self, plan: WindowPlan) -> None:
        self.seconds: dict[int, Second] = {}
        self.complete: list[Second] = []  # Those that every worker has reported, in order.
        self.families = {family: FamilyTally() for family in Family}  # In the measured window.
        self.outside = dict.fromkeys(Family, 0)  # Transactions of the warm-up and the closeout.
        self.strains: dict[str, Strain] = defaultdict(Strain)
        self._plan = plan
        self._latencies: dict[int, Histogram] = defaultdict(Histogram)

    def add(self, worker: str, interval: Interval, backlog: int) -> None:
        number = interval.second
        second = self.seconds.setdefault(number, Second(number))
        measured = 0 <= number < self._plan.seconds
        second.workers += 1
        second.outage |= interval.outage
        second.backlog += backlog
        second.cpu_s += interval.cpu_s
        latency = self._latencies[number]
        for family, tally in interval.families.items():
            second.counts[family] += tally.count
            second.statements += tally.statements
            second.retries += tally.retries
            second.errors += tally.errors
            latency.add(tally.latency)
            if measured:
                self.families[family].add(tally)
            else:
                self.outside[family] += tally.count
        if measured:
            strain = self.strains[worker]
            strain.seconds += min(1, self._plan.duration_s - number)
            strain.transactions += sum(tally.count for tally in interval.families.values())
            strain.cpu_s += interval.cpu_s
            strain.lag_s += interval.lag_s
            strain.lease_wait_s += interval.lease_wait_s
            strain.held_s += interval.held_s

    def settle(self, before: float) -> None:
        """No worker has anything more to say of the seconds before this one."""
        for number in sorted(number for number in self._latencies if number < before):
            latency, second = self._latencies.pop(number), self.seconds[number]
            if self.complete and number <= self.complete[-1].second:
                continue  # A late joiner whose clock is a moment behind began in it.
            second.p50_ms, second.p99_ms, second.max_ms = map(latency.percentile_ms, (50, 99, 100))
            self.complete.append(second)

    def window(self) -> list[Second]:
        """Every measured second, also one that no worker lived to report."""
        return [self.seconds.get(number, Second(number)) for number in range(self._plan.seconds)]
