"""Adds up the workers' intervals, each second once all of them have reported it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from attrs import Factory, define, evolve

from coordinator.evidence.side_files import Second, StoredHistogram, TypeSecond
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Interval, TransactionTally
from shared.protocol.window import WindowPlan


@define
class WorkerLoad:
    """What one worker reported of itself in the measured window."""

    seconds: float = 0.0
    transactions: int = 0
    cpu_s: float = 0.0
    lag_s: float = 0.0
    lease_wait_s: float = 0.0
    held_s: float = 0.0
    errors: int = 0
    latency: Histogram = Factory(Histogram)
    host_cpu_s: float = 0.0  # Seconds for which all its host's cores were busy.


@define
class StretchTally:
    """Of the transactions that ended from one change by hand to the next."""

    statements: int = 0
    transactions: int = 0
    errors: int = 0
    latency: Histogram = Factory(Histogram)


class _Report(NamedTuple):
    worker: str
    interval: Interval
    backlog: int


class Measurement:
    """The totals cover exactly the seconds in `complete`, so they can be read at any moment."""

    def __init__(self, plan: WindowPlan) -> None:
        self.complete: list[Second] = []  # In order, with warm-up and closeout.
        self.measured: list[Second] = []  # Those of them that lie in the window.
        names = [each.name for each in plan.types]
        self.by_type = {name: TransactionTally() for name in names}  # In the window.
        self.dropped = {name: Histogram() for name in names}  # They are in `by_type` too.
        self.outside = dict.fromkeys(names, 0)  # In the warm-up and the closeout.
        self.late = Histogram()  # Of those that began in the window, and ended after it.
        self.loads: dict[str, WorkerLoad] = defaultdict(WorkerLoad)
        self.unwritten: list[TypeSecond] = []  # For the runner to take.
        self.stretches: dict[int, StretchTally] = {}  # By first second, in order, if steered.
        self.on_second: list[Callable[[Second, Histogram], None]] = []  # With its latencies.
        self._plan, self._aside = plan, plan.aside
        self._queries = {each.name for each in plan.types if each.query}
        self._waiting: dict[int, list[_Report]] = defaultdict(list)

    @property
    def measured_s(self) -> float:
        return float(min(len(self.measured), self._plan.duration_s))

    def overall(self) -> TransactionTally:
        total = TransactionTally()
        for kind, tally in self.by_type.items():
            if kind not in self._aside:
                total.add(evolve(tally, statements=0) if kind in self._queries else tally)
        return total

    def histograms(self) -> Iterator[StoredHistogram]:
        for kind, tally in self.by_type.items():
            measures = {
                "latency": tally.latency,
                "service_time": tally.service,
                "dropped_wait": self.dropped[kind],
            }
            for measure, histogram in measures.items():
                if histogram.parts:
                    yield StoredHistogram(
                        window=self._plan.number,
                        transaction=kind,
                        measure=measure,
                        max_us=histogram.max_us,
                        buckets=histogram.buckets(),
                    )

    def add(self, worker: str, interval: Interval, backlog: int) -> None:
        # A late joiner whose clock is a moment behind may begin in a second that is complete.
        first_open = self.complete[-1].second + 1 if self.complete else interval.second
        self._waiting[max(interval.second, first_open)].append(_Report(worker, interval, backlog))

    def settle(self, before: int) -> None:
        """No worker has anything more to say of the seconds before this one."""
        first = self.complete[-1].second + 1 if self.complete else min([0, *self._waiting])
        for number in range(first, before):
            self._complete(number, self._waiting.pop(number, []))

    def settle_all(self, at_least: int) -> None:
        """Also those of the first `at_least` seconds that no worker lived to report."""
        self.settle(max([at_least - 1, *self._waiting]) + 1)

    def settle_reported(self) -> None:
        """For a window that is cut short. Some workers may not have reported the last second."""
        self.settle(max(self._waiting, default=-(2**62)))

    def _complete(self, number: int, reports: list[_Report]) -> None:
        second, latency = Second(self._plan.number, number), Histogram()
        in_window = 0 <= number < self._plan.seconds
        by_type: dict[str, Histogram] = defaultdict(Histogram)
        for worker, interval, backlog in reports:
            second.outage |= interval.outage
            second.worker_cpu_seconds = round(second.worker_cpu_seconds + interval.cpu_s, 4)
            second.held_back |= interval.held_s > 0
            latency.add(interval.other_latency)
            if interval.second == number:
                second.workers += 1
                second.mee_backlog += backlog
                second.in_flight += interval.in_flight
                oldest_ms = round(interval.oldest_in_flight_s * 1000, 1)
                second.oldest_in_flight_ms = max(second.oldest_in_flight_ms, oldest_ms)
            for kind, tally in interval.by_type.items():
                second.counts[kind] = second.counts.get(kind, 0) + tally.count
                by_type[kind].add(tally.latency)
                if in_window:
                    self.by_type[kind].add(tally)
                else:
                    self.outside[kind] += tally.count
                    self.by_type[kind].add_latencies(tally)
                if kind in self._aside:
                    continue
                second.transactions += tally.count
                second.statements += 0 if kind in self._queries else tally.statements
                second.retries += tally.retries
                second.errors += tally.errors
                self.loads[worker].latency.add(tally.latency)
                if not in_window:
                    self.late.add(tally.latency)
            self._add_dropped(interval.dropped, number)
            if in_window:
                self._add_load(self.loads[worker], interval, number)
        for kind in self.by_type:
            if (histogram := by_type[kind]).parts:
                figures = histogram.percentiles_ms(50, 90, 95, 99, 100)
                row = TypeSecond(second.window, number, kind, histogram.count(), *figures)
                self.unwritten.append(row)
                if kind not in self._aside:
                    latency.add(histogram)
        if latency.parts:
            second.p50_ms, second.p99_ms, second.max_ms = latency.percentiles_ms(50, 99, 100)
        self.complete.append(second)
        if in_window:
            self.measured.append(second)
            for hear in self.on_second:
                hear(second, latency)
            self._add_to_stretch(second, latency)

    def _stretch_at(self, second: int) -> StretchTally | None:
        return next((x for first, x in reversed(self.stretches.items()) if first <= second), None)

    def _add_dropped(self, waits: Mapping[str, Histogram], number: int) -> None:
        """Tokens are dropped as the window or a stretch ends, so they count for the one before."""
        for kind, histogram in waits.items():
            self.dropped[kind].add(histogram)
            self.by_type[kind].latency.add(histogram)
            if stretch := self._stretch_at(min(number, self._plan.seconds) - 1):
                stretch.latency.add(histogram)

    def _add_to_stretch(self, second: Second, latency: Histogram) -> None:
        if stretch := self._stretch_at(second.second):
            stretch.statements += second.statements
            stretch.transactions += second.transactions
            stretch.errors += second.errors
            stretch.latency.add(latency)

    def _add_load(self, load: WorkerLoad, interval: Interval, number: int) -> None:
        if interval.second == number:
            load.seconds += min(1, self._plan.duration_s - number)
            load.host_cpu_s += interval.host_cpu_share * min(1, self._plan.duration_s - number)
        tallies = [tally for kind, tally in interval.by_type.items() if kind not in self._aside]
        load.transactions += sum(tally.count for tally in tallies)
        load.errors += sum(tally.errors for tally in tallies)
        load.cpu_s += interval.cpu_s
        load.lag_s += interval.lag_s
        load.lease_wait_s += interval.lease_wait_s
        load.held_s += interval.held_s
