"""The workers' samples, as a window's time for each statement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import isqrt
from statistics import median

from attrs import evolve

from coordinator.evidence.observation import RoundTrip, StatementTime
from coordinator.evidence.side_files import Plan
from shared.protocol.latency import Histogram
from shared.protocol.timings import Timings
from shared.workload.statements import COMMIT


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

    def _add(self, report: Timings) -> None:
        commits = report.commits.count()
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

    def statements(self, plans: Mapping[str, Plan]) -> list[StatementTime]:
        """Largest share first."""
        found = [self._statement(id, plans.get(id)) for id in +self._counts]
        total_ms = sum(each.count * (each.mean_ms or 0) for each in found) or 1
        found = [
            evolve(each, time_share=round(each.count * (each.mean_ms or 0) / total_ms, 5))
            for each in found
        ]
        return sorted(found, key=lambda each: (-each.time_share, each.id))

    def _statement(self, id: str, plan: Plan | None) -> StatementTime:
        samples = self._samples[id]
        times = _figures(samples, samples.count())
        way = self._transit if self._transit.parts else self._round_trips
        if id == COMMIT and way.parts:
            # Nothing may share its trip, so it is timed by the driver, less the way there and back.
            fewest = min(samples.count(), way.count())
            mean, p50, _ = _figures(way, fewest)
            whole = _figures(samples, fewest)
            times = [max(0, x - less) for x, less in zip(whole, (mean, p50, p50), strict=True)]
        mean_ms, p50_ms, p99_ms = [round(x, 4) for x in times] or (None, None, None)
        return StatementTime(
            id=id,
            count=self._counts[id],
            mean_ms=mean_ms,
            p50_ms=p50_ms,
            p99_ms=p99_ms,
            time_share=0,
            rows=self._rows[id],
            samples=samples.count(),
            plan_problem=plan.problem if plan else None,
            plan_change=plan.change if plan else None,
        )


def _figures(samples: Histogram, fewest: int) -> list[float]:
    """The mean, p50 and p99, or nothing.

    On a busy server, one wait for a core would decide the mean of a small sample. So the slowest
    few count as much as the next: 5 of 25, and 100 of 10,000.
    """
    if not (count := samples.count()):
        return []
    capped = min(isqrt(fewest), fewest // 2)
    cap_ms, p50_ms, p99_ms = samples.percentiles_ms(100 * (1 - capped / fewest), 50, 99)
    total_ms = sum(min(top_us / 1000, cap_ms) * times for top_us, times in samples.buckets())
    return [total_ms / count, p50_ms, p99_ms]
