"""The workers' samples, as a window's time for each statement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import inf, isqrt
from statistics import median

from coordinator.evidence.observation import RoundTrip, StatementTime
from coordinator.evidence.side_files import Plan
from coordinator.targets.process_list import LONG_S
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Timings
from shared.workload.statements import COMMIT

QUICK_MS = 0.25  # Far less than a time slice, so that few executions wait at all.
USUALLY_LONG_MS = 500  # The sample of such a statement holds its long executions.
LONGEST_WAIT_FOR_A_CORE_MS = 50


class FleetTimings:
    def __init__(self, reports: Iterable[Timings]) -> None:
        self.trips = self.selects = 0
        self.examples: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._rows: Counter[str] = Counter()
        self._samples: dict[str, Histogram] = defaultdict(Histogram)
        self._transit, self._round_trips = Histogram(), Histogram()
        self._fastest_s: list[float] = []
        for report in reports:
            self._add(report)
        self._means_ms = _means_ms(
            {id: x for id, x in self._samples.items() if x.parts and id != COMMIT}
        )

    def _add(self, report: Timings) -> None:
        commits = report.commits.count() if report.commit_count is None else report.commit_count
        self.trips += report.trips + commits
        self.selects += report.selects
        self.examples |= report.examples
        for id, (count, rows) in (report.counts | {COMMIT: (commits, 0)}).items():
            self._counts[id] += count
            self._rows[id] += rows
        for id, samples in (report.statements | {COMMIT: report.commits}).items():
            self._samples[id].add(samples)
        self._transit.add(report.transit)
        self._round_trips.add(report.round_trips)
        if report.fastest_round_trip_s is not None:
            self._fastest_s.append(report.fastest_round_trip_s)

    def round_trip(self) -> RoundTrip | None:
        if not self._fastest_s:
            return None
        p50, p99 = map(self._round_trips.percentile_ms, (50, 99))
        return RoundTrip(fastest=round(1000 * median(self._fastest_s), 3), p50=p50, p99=p99)

    def statements(
        self, plans: Mapping[str, Plan], long_waits_s: Mapping[str, float]
    ) -> list[StatementTime]:
        """Largest share first. A sample misses rare, long waits, so the observer gives those."""
        spent_ms = {id: self._spent_ms(id, long_waits_s.get(id, 0)) for id in +self._counts}
        total_ms = sum(spent_ms.values()) or 1
        found = [
            self._statement(id, plans.get(id), long_waits_s.get(id, 0), ms / total_ms)
            for id, ms in spent_ms.items()
        ]
        return sorted(found, key=lambda each: (-each.time_share, each.id))

    def _missed_ms(self, id: str, long_wait_s: float) -> float:
        is_in_the_sample = (self._samples[id].percentile_ms(50) or 0) >= USUALLY_LONG_MS
        return 0 if is_in_the_sample else 1000 * long_wait_s

    def _spent_ms(self, id: str, long_wait_s: float) -> float:
        """An estimate that no single sample decides, for the statement's share."""
        mean_ms = self._capped_commit_ms() if id == COMMIT else self._means_ms.get(id, 0)
        return self._counts[id] * mean_ms + self._missed_ms(id, long_wait_s)

    def _times_ms(self, id: str, long_wait_s: float) -> list[float] | None:
        """The sample's own mean, median and 99th percentile."""
        if not (samples := self._samples[id]).parts:
            return None
        # Nothing may share COMMIT's trip, so the driver times each, less the way there and back.
        way_ms = self._way.percentile_ms(50) or 0 if id == COMMIT else 0
        mean_ms = _mean_ms(samples, inf)
        if id != COMMIT and (missed_ms := self._missed_ms(id, long_wait_s)):
            # The observer has counted all the time beyond LONG_S.
            mean_ms = _mean_ms(samples, 1000 * LONG_S) + missed_ms / self._counts[id]
        return [round(max(0, x - way_ms), 4) for x in (mean_ms, *samples.percentiles_ms(50, 99))]

    def _statement(
        self, id: str, plan: Plan | None, long_wait_s: float, share: float
    ) -> StatementTime:
        mean_ms, p50_ms, p99_ms = self._times_ms(id, long_wait_s) or (None, None, None)
        return StatementTime(
            id=id,
            count=self._counts[id],
            mean_ms=mean_ms,
            p50_ms=p50_ms,
            p99_ms=p99_ms,
            time_share=round(share, 5),
            rows=self._rows[id],
            samples=self._samples[id].count(),
            plan_problem=plan.problem if plan else None,
            plan_change=plan.change if plan else None,
        )

    @property
    def _way(self) -> Histogram:
        return self._transit if self._transit.parts else self._round_trips

    def _capped_commit_ms(self) -> float:
        samples, way = self._samples[COMMIT], self._way
        fewest = min(samples.count(), way.count() or samples.count())
        mean_ms, way_ms = (_mean_ms(each, _cap_ms(each, fewest)) for each in (samples, way))
        return max(0, mean_ms - way_ms)


def _means_ms(samples: Mapping[str, Histogram]) -> dict[str, float]:
    """On a busy server, one wait for a core would decide the mean of a small sample.

    Such waits strike any statement. So each one's slowest samples are capped, and what that takes
    off is shared out again, among the quick statements and among the others.
    """
    means: dict[str, float] = {}
    quick = {id for id, each in samples.items() if (each.percentile_ms(50) or 0) < QUICK_MS}
    for group in (quick, samples.keys() - quick):
        capped_ms = whole_ms = 0.0
        for id in group:
            each, count = samples[id], samples[id].count()
            cap_ms = _cap_ms(each, count)
            means[id] = _mean_ms(each, cap_ms)
            capped_ms += count * means[id]
            whole_ms += count * _mean_ms(each, cap_ms + LONGEST_WAIT_FOR_A_CORE_MS)
        means |= {id: means[id] * whole_ms / capped_ms for id in group if capped_ms}
    return means


def _cap_ms(samples: Histogram, fewest: int) -> float:
    """It leaves the slowest few above it: 5 of 25, and 100 of 10,000."""
    return samples.percentile_ms(100 * (1 - min(isqrt(fewest), fewest // 2) / fewest)) or 0


def _mean_ms(samples: Histogram, cap_ms: float) -> float:
    buckets = samples.buckets() if samples.parts else []
    total_ms = sum(
        min(top_us / 1000, samples.max_us / 1000, cap_ms) * count for top_us, count in buckets
    )
    return total_ms / max(1, sum(count for _, count in buckets))
