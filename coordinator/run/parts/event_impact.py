"""The part that works out what each of a window's events cost."""

import threading
from collections.abc import Iterable

from attrs import evolve

from coordinator.analysis.impact import AROUND_S, Span, Spans, impact_of, spans_in, spans_of
from coordinator.evidence.side_files import HISTOGRAMS, Second, SideFiles, StoredHistogram
from coordinator.evidence.window import WindowResult
from coordinator.run.parts.events import Events
from coordinator.run.parts.part import Part
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.scenario.row_keys import ALL
from shared.protocol.latency import Histogram

_SETTLED_AFTER_S = 2 * AROUND_S  # No span can come to begin or end at a second so long past.


class SpanLatencies:
    """Each second's latencies. Old ones are merged, so that a long window takes no more memory."""

    def __init__(self) -> None:
        self.blocks: dict[int, Histogram] = {}  # By first second.
        self._last_settled = 0

    def add(self, second: int, latency: Histogram, known: Iterable[Spans]) -> None:
        self.blocks[second] = latency
        if (old := second - _SETTLED_AFTER_S) <= 0:
            return
        if any(old in (x.timed.start, x.timed.stop) for spans in known for x in spans if x):
            self._last_settled = old
        else:
            self.blocks[self._last_settled].add(self.blocks.pop(old))

    def of(self, span: Span) -> Histogram:
        total = Histogram()
        for first, block in self.blocks.items():
            if first in span.timed:
                total.add(block)
        return total


class EventImpact(Part):
    def __init__(self, events: Events, files: SideFiles) -> None:
        self._events, self._files = events, files
        self._latencies, self._lock = SpanLatencies(), threading.Lock()

    def open(self, window: WindowState) -> None:
        super().open(window)
        window.measurement.on_second.append(self._hear)

    def tick(self, is_last: bool) -> None:
        if not is_last:
            return
        spans = dict.fromkeys(span for each in self._spans() for span in each if span)
        with self._lock:
            found = {span.measure: self._latencies.of(span) for span in spans}
        number = self.window.plan.number
        lines = (
            StoredHistogram(
                window=number, transaction=ALL, measure=name, max_us=x.max_us, buckets=x.buckets()
            )
            for name, x in found.items()
            if x.parts
        )
        self._files.add_lines(HISTOGRAMS, lines)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        impacts = (impact_of(x, self._transactions, self._p99_and_max_ms) for x in spans_in(result))
        events = [evolve(x, impact=y) for x, y in zip(result.events, impacts, strict=True)]
        return evolve(result, events=events)

    def _hear(self, second: Second, latency: Histogram) -> None:
        with self._lock:
            self._latencies.add(second.second, latency, self._spans())

    def _spans(self) -> list[Spans]:
        window = self.window
        return spans_of(self._events.periods(), window.events, window.measurement.measured_s)

    def _transactions(self, seconds: range) -> float:
        return sum(self.window.measurement.measured[each].transactions for each in seconds)

    def _p99_and_max_ms(self, span: Span) -> list[float] | tuple[None, None]:
        with self._lock:
            latency = self._latencies.of(span)
        return latency.percentiles_ms(99, 100) if latency.parts else (None, None)
