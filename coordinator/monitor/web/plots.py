"""Where everything lies on the page's charts, in percent, so that they fit any width."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from attrs import frozen

from coordinator.evidence.snapshot import SecondView
from coordinator.monitor.charts import round_up
from coordinator.monitor.web.history import SECONDS_KEPT, Mark, WindowHistory
from coordinator.monitor.words import clock
from coordinator.report.formats import plain

SHORTEST_SPAN_S = 120  # Of a window that is too long to show whole.
MOST_TIME_TICKS = 6
LEVELS = 4
FLAG_WIDTH = 6  # On a phone.
FLAG_ROWS = 3


class Tick(NamedTuple):
    at: float
    label: str


class Band(NamedTuple):
    kind: str
    left: float
    width: float


class Flag(NamedTuple):
    at: float
    row: int
    mark: Mark


@frozen
class Panel:
    title: str
    levels: list[Tick]  # From the top.
    paths: dict[str, str]  # By the name of their colour.


@frozen
class Plots:
    ticks: list[Tick]
    bands: list[Band]
    flags: list[Flag]
    panels: list[Panel]


@frozen
class _Axis:
    start: int
    stop: int

    def at(self, second: float) -> float:
        return round(100 * (second - self.start) / (self.stop - self.start), 2)


def plots_of(window: WindowHistory) -> Plots:
    axis = _axis_of(window)
    seconds = [x for number, x in sorted(window.seconds.items()) if number >= axis.start]
    shaded: dict[str, Iterable[int]] = {
        "warmup": range(axis.start, min(0, axis.stop)),
        "gap": (x.second for x in seconds if not x.workers),
        "stall": (x.second for x in seconds if x.second in window.stalled and not x.outage),
        "outage": (x.second for x in seconds if x.outage),
    }
    # A second that no worker reported was not measured as zero.
    seconds_heard = [x for x in seconds if x.workers]
    return Plots(
        ticks=_time_ticks(axis),
        bands=[
            Band(kind, axis.at(run[0]), round(axis.at(run[-1] + 1) - axis.at(run[0]), 2))
            for kind, numbers in shaded.items()
            for run in _runs(numbers)
        ],
        flags=list(_flags(axis, window.marks)),
        panels=[
            _panel("Statements a second", axis, seconds_heard, dark=lambda x: x.statements),
            _panel(
                "Latency, ms", axis, seconds_heard, mid=lambda x: x.p99_ms, dark=lambda x: x.p50_ms
            ),
        ],
    )


def _axis_of(window: WindowHistory) -> _Axis:
    first, duration_s = -math.ceil(window.view.warmup_s), window.view.duration_s
    if duration_s - first <= SECONDS_KEPT:
        return _Axis(first, math.ceil(duration_s))
    latest = max([*window.seconds, *(int(mark.second) for mark in window.marks)], default=first)
    stop = max(latest + 1, first + SHORTEST_SPAN_S)
    return _Axis(max(first, stop - SECONDS_KEPT), stop)


def _time_ticks(axis: _Axis) -> list[Tick]:
    span = axis.stop - axis.start
    step = next(n for n in (1, 2, 5, 10, 15, 30, 60, 120) if span <= n * MOST_TIME_TICKS)
    numbers = range(math.ceil(axis.start / step) * step, axis.stop + 1, step)
    return [Tick(axis.at(n), "\N{MINUS SIGN}" * (n < 0) + clock(abs(n))) for n in numbers]


def _flags(axis: _Axis, marks: Iterable[Mark]) -> Iterator[Flag]:
    """A flag that would cover its neighbour goes a row down."""
    last_at = [-math.inf] * FLAG_ROWS
    for mark in marks:
        if (at := axis.at(mark.second)) >= 0:
            free = (row for row, taken in enumerate(last_at) if at - taken >= FLAG_WIDTH)
            row = next(free, last_at.index(min(last_at)))
            last_at[row] = at
            yield Flag(at, row, mark)


def _panel(
    title: str,
    axis: _Axis,
    seconds: list[SecondView],
    **series: Callable[[SecondView], float | None],
) -> Panel:
    values = {
        colour: {x.second: value for x in seconds if (value := value_of(x)) is not None}
        for colour, value_of in series.items()
    }
    highest = max((value for each in values.values() for value in each.values()), default=0)
    step = round_up(highest / LEVELS) or 1
    return Panel(
        title,
        [Tick(100 * n / LEVELS, plain(step * (LEVELS - n))) for n in range(LEVELS + 1)],
        {colour: _path(axis, each, step * LEVELS) for colour, each in values.items()},
    )


def _path(axis: _Axis, values: dict[int, float], top: float) -> str:
    """Level across each second, and broken where one has no value."""
    steps = []
    for number, value in values.items():
        move = "V" if number - 1 in values else f"M{axis.at(number)} "
        steps.append(f"{move}{100 - 100 * value / top:.1f}H{axis.at(number + 1)}")
    return "".join(steps)


def _runs(numbers: Iterable[int]) -> Iterator[list[int]]:
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        yield [number for _, number in run]
