"""Divides a window into the stretches between the commands in its journal."""

from attrs import evolve

from coordinator.analysis.journal.replay import WindowRecord
from coordinator.evidence.events import Marked, PressureChanged, SteeringEvent, WindowShortened
from coordinator.evidence.window import Stretch
from shared.base.phrases import counted, format_duration


def stretches_of(record: WindowRecord, length_s: float) -> list[Stretch]:
    """The stretches, without figures. Commands of one second, or of the warm-up, share one."""
    opened = record.opened
    now = Stretch(
        second=0,
        seconds=0,
        concurrency=opened.concurrency,
        rate=opened.rate,
        paused=False,
        mark=None,
    )
    by_second = {0: now}
    for event in record.changes:
        if (second := max(0, event.from_second)) != now.second:
            now = evolve(now, second=second, mark=None)
        if isinstance(event, Marked):
            now = evolve(now, mark="; ".join(filter(None, (now.mark, event.title))))
        else:
            now = evolve(now, concurrency=event.concurrency, rate=event.rate, paused=event.paused)
        by_second[second] = now
    starts = [second for second in by_second if second < length_s]
    ends = [*starts[1:], length_s]
    return [evolve(by_second[a], seconds=b - a) for a, b in zip(starts, ends, strict=False)]


def pressure_phrase(pressure: Stretch | PressureChanged) -> str:
    if pressure.paused:
        return "paused"
    pace = f" at {pressure.rate:,g} tokens a second" if pressure.rate else ""
    return counted(pressure.concurrency, "session") + pace


def steering_phrase(event: SteeringEvent) -> str:
    match event:
        case PressureChanged():
            return f"Pressure: {pressure_phrase(event)}"
        case Marked():
            return f"Mark: {event.title}"
        case WindowShortened():
            return f"Told to finish after {format_duration(event.duration_s)}"
