"""A run's seconds and faults on one axis of measured time, thinned to what a page can show."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import NamedTuple

from attrs import Factory, define
from msgspec import UNSET

from coordinator.analysis.impact import impact_sentence, period_of
from coordinator.analysis.journal.stretches import steering_phrase
from coordinator.analysis.verdict.gaps import sleeps_of
from coordinator.evidence import events
from coordinator.evidence.experiments import LabelledWindow
from coordinator.evidence.side_files import Second
from coordinator.evidence.window import Stall, WindowResult
from coordinator.report.evidence import Evidence
from coordinator.report.formats import plain, words

MOST_POINTS = 360


class ChartPoint(NamedTuple):
    start_s: float
    end_s: float
    mean_qps: float
    lowest_qps: float
    p50_ms: float | None  # Latencies are the worst second's, so that thinning hides no stall.
    p99_ms: float | None
    max_ms: float | None
    stall: bool
    outage: bool


class ChartEvent(NamedTuple):
    window: str
    second: float | None  # From the start of its window's measurement.
    at_s: float | None  # On the chart's axis, if it fell in measured time.
    text: str
    fault: bool


@define
class Timeline:
    step_s: int
    windows: list[tuple[LabelledWindow, list[ChartPoint]]] = Factory(list)
    events: list[ChartEvent] = Factory(list)
    event_spans: list[tuple[float, float]] = Factory(list)  # Of `pressure.events`, on the axis.
    length_s: float = 0.0


def timeline_of(evidence: Evidence) -> Timeline:
    """Windows follow each other without the restores and warm-ups between them."""
    line = Timeline(max(1, ceil(sum(map(len, evidence.seconds.values())) / MOST_POINTS)))
    for window in evidence.windows:
        rows = evidence.seconds.get(window.result.window, [])
        length_s = _length_s(window.result, len(rows))
        for second, text, fault in sorted(_events(window.result), key=lambda x: x[0] or 0):
            at_s = line.length_s + second if second is not None and 0 <= second < length_s else None
            line.events.append(ChartEvent(window.label, second, at_s, text, fault))
        line.event_spans += (
            (line.length_s + max(0, start), line.length_s + min(end, length_s))
            for start, end in map(period_of, window.result.events)
            if start < length_s
        )
        if rows:
            groups = (rows[at : at + line.step_s] for at in range(0, len(rows), line.step_s))
            points = [_point(x, line.length_s, length_s, window.result.stalls) for x in groups]
            line.windows.append((window, points))
            line.length_s += length_s
    return line


def _length_s(result: WindowResult, rows: int) -> float:
    """After a kill, intervals.csv may have gone on beyond the receipt."""
    elapsed_s = result.throughput.elapsed_seconds
    return elapsed_s if ceil(elapsed_s) == rows else rows


def _point(
    rows: Sequence[Second], offset_s: float, length_s: float, stalls: Sequence[Stall]
) -> ChartPoint:
    start_s = rows[0].second
    spans = [min(1, length_s - row.second) for row in rows]  # The last may be a part.
    counts = [row.statements for row in rows]

    def worst(values: Iterable[float | None]) -> float | None:
        return max((value for value in values if value is not None), default=None)

    return ChartPoint(
        start_s=offset_s + start_s,
        end_s=offset_s + (start_s + sum(spans)),
        mean_qps=sum(counts) / sum(spans),
        lowest_qps=min(count / span for count, span in zip(counts, spans, strict=True)),
        p50_ms=worst(row.p50_ms for row in rows),
        p99_ms=worst(row.p99_ms for row in rows),
        max_ms=worst(row.max_ms for row in rows),
        stall=any(x.second <= rows[-1].second and start_s < x.second + x.seconds for x in stalls),
        outage=any(row.outage for row in rows),
    )


def _events(result: WindowResult) -> Iterator[tuple[float | None, str, bool]]:
    for event in result.leases.events:
        second = None if event.second is UNSET else event.second
        match event:
            case events.WorkerExpelled(worker, reason):
                yield second, f"Worker {worker} was lost: {reason}", True
            case events.WorkerLeft(worker):
                yield second, f"Worker {worker} left", True
            case events.WorkerJoined(worker) if second is not None:
                yield second, f"Worker {worker} joined", False
            case events.PressureChanged() | events.Marked():
                yield second, steering_phrase(event), False
    for sleep in sleeps_of(result):
        text = f"A gap of {plain(sleep.seconds)} s, while the coordinator's machine slept"
        yield max(0, sleep.second), text, True
    for planned in result.events:
        text = impact_sentence(planned, result.throughput.elapsed_seconds)
        yield planned.second, f"Event: {text}", bool(planned.problem)
    for stall in result.stalls:
        cause = f" ({words(stall.cause)})" if stall.cause and stall.cause != "unknown" else ""
        yield stall.second, f"A stall of {stall.seconds:,} s{cause}", True
    for each in result.unanswered:
        yield each.second, f"No reply to {', '.join(each.statements)}", True
    for outage in result.outages:
        seconds = outage.recovery_seconds
        spell = "to the end" if seconds is None else f"for {plain(seconds)} s"
        text = f"{outage.endpoint} could do no work {spell}: {outage.reason}"
        yield outage.second, text, True
