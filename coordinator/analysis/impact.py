"""What an event cost: the seconds before, during and after it, their figures, and a sentence."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil, floor
from typing import NamedTuple

from coordinator.evidence.events import AnyEvent, PressureChanged
from coordinator.evidence.window import EventResult, Impact, ImpactFigures, WindowResult
from shared.base.phrases import format_duration

AROUND_S = 60  # The most that is taken before an event, and after it.
FEWEST_SECONDS = 2
_ON_TIME_S = 0.1  # An event starts a moment after its second has.

Period = tuple[float, float]  # A start and an end, in seconds from the start of measurement.


class Span(NamedTuple):
    """Rows of intervals.csv."""

    counted: range  # For throughput.
    timed: range  # For latency.

    @property
    def measure(self) -> str:
        """Its name in histograms.jsonl."""
        return f"seconds {self.timed[0]} to {self.timed[-1]}"


class Spans(NamedTuple):
    before: Span | None
    during: Span | None
    after: Span | None


def spans_of(events: Iterable[Period], journal: Iterable[AnyEvent], window_s: float) -> list[Spans]:
    """Before and after hold no other event, and no change of pressure lies between the three."""
    whole = floor(window_s)
    periods = [(start, min(end, whole + 1)) for start, end in events]
    changes = [each.from_second for each in journal if isinstance(each, PressureChanged)]

    def span(first: int, stop: int, timed_stop: int = 0) -> Span | None:
        first, stop = max(0, first), min(stop, whole)
        timed = range(first, min(max(stop, timed_stop), whole))
        return Span(range(first, stop), timed) if stop - first >= FEWEST_SECONDS else None

    found = []
    for start, end in periods:
        first, stop = floor(start), ceil(end)
        earlier = [ceil(e) for s, e in periods if s < first] + [x for x in changes if x < stop]
        later = [floor(s) for s, e in periods if e > stop] + [x for x in changes if x >= stop]
        found.append(
            Spans(
                span(max([first - AROUND_S, *earlier]), first),
                # What the event held up ends in its last second, which is mostly not all its own.
                span(ceil(start - _ON_TIME_S), floor(end), stop),
                span(stop, min([stop + AROUND_S, *later])),
            )
        )
    return found


def period_of(event: EventResult) -> Period:
    return event.second, event.second + event.seconds


def spans_in(window: WindowResult) -> list[Spans]:
    periods = map(period_of, window.events)
    return spans_of(periods, window.leases.events, window.throughput.elapsed_seconds)


def impact_of(
    spans: Spans,
    transactions: Callable[[range], float],
    p99_and_max_ms: Callable[[Span], Sequence[float | None]],
) -> Impact:
    def figures(span: Span) -> ImpactFigures:
        seconds, (p99_ms, max_ms) = span.counted, p99_and_max_ms(span)
        return ImpactFigures(
            second=seconds.start,
            seconds=len(seconds),
            transactions_per_second=transactions(seconds) / len(seconds),
            p99_ms=p99_ms,
            max_ms=max_ms,
        )

    return Impact(*(figures(span) if span else None for span in spans))


def impact_sentence(event: EventResult, window_s: float) -> str:
    lasted = format_duration(round(event.seconds, 0 if event.seconds >= 10 else 1))
    text = f"{event.name} {'failed after' if event.problem else 'took'} {lasted}"
    if period_of(event)[1] > window_s:
        text += ", and outlasted the window"
    if not (impact := event.impact):
        return f"{text}."
    before, during, after = impact.before, impact.during, impact.after
    if not during:
        text += "; too little of it was measured to tell its cost."
    elif before:
        text += f"; {_change(before, during)}."
    else:
        text += f"; {_level(during)}, with too little time before it to compare."
    return f"{text} Afterwards, {_level(after, before)}." if before and after else text


def _change(before: ImpactFigures, during: ImpactFigures) -> str:
    percent = _percent(before, during)
    if percent is None or before.p99_ms is None:
        return _level(during)
    speed = f"{'rose' if percent > 0 else 'fell'} {abs(percent):,}%" if percent else "held"
    if during.p99_ms is None:
        return f"throughput {speed}, and no transaction ended"
    old, new = _ms(before.p99_ms), _ms(during.p99_ms)
    verb = "rose" if during.p99_ms > before.p99_ms else "fell"
    latency = f"stayed at {new}" if old == new else f"{verb} from {old} to {new}"
    return f"throughput {speed}, and p99 {latency} ms"


def _level(now: ImpactFigures, before: ImpactFigures | None = None) -> str:
    percent = _percent(before, now) if before else None
    if percent is None:
        text = f"throughput was {now.transactions_per_second:,.0f} transactions a second"
    elif percent:
        text = (
            f"throughput was {abs(percent):,}% {'higher' if percent > 0 else 'lower'} than before"
        )
    else:
        text = "throughput was as before"
    return text if now.p99_ms is None else f"{text}, and p99 was {_ms(now.p99_ms)} ms"


def _percent(before: ImpactFigures, now: ImpactFigures) -> int | None:
    usual = before.transactions_per_second
    return round(100 * (now.transactions_per_second / usual - 1)) if usual else None


def _ms(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
