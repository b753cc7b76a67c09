"""A run's seconds and faults on one axis of measured time, thinned to what a page can show."""

from collections.abc import Iterator, Sequence
from math import ceil, nan
from typing import NamedTuple

from attrs import Factory, define

from coordinator.report.evidence import Document, Evidence, Window
from coordinator.report.formats import plain

MOST_POINTS = 360
_EVENT_WORDS = {
    "worker_expelled": "was lost",
    "worker_left": "left",
    "worker_joined": "joined",
}


class Point(NamedTuple):
    start_s: float
    end_s: float
    mean_qps: float
    lowest_qps: float
    p50_ms: float  # Latencies are those of the worst second, so that thinning hides no stall.
    p99_ms: float
    max_ms: float
    outage: bool


class Event(NamedTuple):
    window: str
    second: float | None  # From the start of its window's measurement.
    at_s: float | None  # On the chart's axis, if it fell in measured time.
    text: str
    fault: bool


@define
class Timeline:
    step_s: int
    windows: list[tuple[Window, list[Point]]] = Factory(list)
    events: list[Event] = Factory(list)
    length_s: float = 0.0


def timeline_of(evidence: Evidence) -> Timeline:
    """Windows follow each other without the restores and warm-ups between them."""
    line = Timeline(max(1, ceil(sum(map(len, evidence.seconds.values())) / MOST_POINTS)))
    for window in evidence.windows:
        rows = evidence.seconds.get(window.result["window"], []) if window.measured else []
        length_s = window.result["throughput"]["elapsed_seconds"] if rows else 0
        for second, text, fault in sorted(_events(window.result), key=lambda x: x[0] or 0):
            at_s = line.length_s + second if second is not None and 0 <= second < length_s else None
            line.events.append(Event(window.label, second, at_s, text, fault))
        if rows:
            groups = (rows[at : at + line.step_s] for at in range(0, len(rows), line.step_s))
            line.windows.append((window, [_point(x, line.length_s, length_s) for x in groups]))
            line.length_s += length_s
    return line


def _point(rows: Sequence[dict[str, str]], offset_s: float, length_s: float) -> Point:
    start_s = int(rows[0]["second"])
    spans = [min(1, length_s - int(row["second"])) for row in rows]  # The last may be a part.
    counts = [int(row["statements"]) for row in rows]

    def worst(column: str) -> float:
        return max((float(row[column]) for row in rows if row[column]), default=nan)

    return Point(
        start_s=offset_s + start_s,
        end_s=offset_s + start_s + sum(spans),
        mean_qps=sum(counts) / sum(spans),
        lowest_qps=min(count / span for count, span in zip(counts, spans, strict=True)),
        p50_ms=worst("p50_ms"),
        p99_ms=worst("p99_ms"),
        max_ms=worst("max_ms"),
        outage=any(row["outage"] == "1" for row in rows),
    )


def _events(result: Document) -> Iterator[tuple[float | None, str, bool]]:
    for event in result["leases"]["events"]:
        joined = event["event"] == "worker_joined"
        if event["event"] in _EVENT_WORDS and not (joined and event["second"] is None):
            why = f": {event['reason']}" if event.get("reason") else ""
            text = f"Worker {event['worker']} {_EVENT_WORDS[event['event']]}{why}"
            yield event["second"], text, not joined
    for outage in result["outages"]:
        seconds = outage["recovery_seconds"]
        spell = "to the end" if seconds is None else f"for {plain(seconds)} s"
        text = f"{outage['endpoint']} was unreachable {spell}: {outage['reason']}"
        yield outage["second"], text, True
