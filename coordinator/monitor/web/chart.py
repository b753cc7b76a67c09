"""The live page's chart of a window's throughput and latency."""

import math
from collections.abc import Iterable

from coordinator.monitor.web.history import SECONDS_KEPT, Mark, WindowHistory
from coordinator.monitor.words import clock
from coordinator.report.charts import chart

SHORTEST_SPAN_S = 120  # Of a window that is too long to show whole.
MOST_TIME_TICKS = 6


def chart_of(window: WindowHistory) -> chart.Chart:
    start, stop = _span(window)
    seconds = [x for number, x in sorted(window.seconds.items()) if number >= start]

    def line(figure: str, style: str, name: str = "") -> chart.Line:
        # A second that no worker reported was not measured as zero.
        steps = ((x.second, x.second + 1, getattr(x, figure)) for x in seconds if x.workers)
        return chart.stepped(style, steps, name)

    def shade(style: str, numbers: Iterable[int], name: str = "") -> list[chart.Box]:
        return chart.shaded(style, ((number, number + 1) for number in numbers), name)

    time = _time_axis(start, stop)
    stalled = (x.second for x in seconds if x.second in window.stalled and not x.outage)
    speed = chart.line_panel("Statements a second", time, line("statements", "dark"))
    latencies = line("p50_ms", "dark", "p50"), line("p99_ms", "mid", "p99")
    return chart.Chart(
        "Throughput and latency over time",
        panels=[speed, chart.line_panel("Latency, ms", time, *latencies)],
        spans=[
            *shade("warmup", range(start, min(0, stop)), "warm-up"),
            *shade("gap", (x.second for x in seconds if not x.workers), "no worker reported"),
            *shade("stall", stalled),
            *shade("outage", (x.second for x in seconds if x.outage)),
        ],
        flags=[
            chart.Flag(mark.second, mark.number, mark.is_fault) for mark in marks_in_view(window)
        ],
    )


def marks_in_view(window: WindowHistory) -> list[Mark]:
    start, _ = _span(window)
    return [mark for mark in window.marks if mark.second >= start]


def _span(window: WindowHistory) -> tuple[int, int]:
    first, duration_s = -math.ceil(window.view.warmup_s), window.view.duration_s
    if duration_s - first <= SECONDS_KEPT:
        return first, math.ceil(duration_s)
    latest = max([*window.seconds, *(int(mark.second) for mark in window.marks)], default=first)
    stop = max(latest + 1, first + SHORTEST_SPAN_S)
    return max(first, stop - SECONDS_KEPT), stop


def _time_axis(start: int, stop: int) -> chart.Axis:
    step = next(n for n in (1, 2, 5, 10, 15, 30, 60, 120) if stop - start <= n * MOST_TIME_TICKS)
    numbers = range(math.ceil(start / step) * step, stop + 1, step)
    ticks: dict[float, str] = {
        n: clock(n) if n >= 0 else f"\N{MINUS SIGN}{clock(-n)}" for n in numbers
    }
    return chart.Axis(start, stop, ticks, "Time from the start of measurement")
