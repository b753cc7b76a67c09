"""A window's throughput and latency, a bar a second, over one time axis."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.text import Text

from coordinator.evidence.snapshot import SecondView, SpeedView, WindowView
from coordinator.monitor.terminal import palette
from coordinator.monitor.words import clock, millis

LEGEND_WIDTH = 19
SCALE_WIDTH = 7
MOST_SECONDS = 120  # A snapshot holds no more.
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def charts(window: WindowView, width: int, height: int) -> list[Text]:
    shown = _numbers_shown(window, max(1, width - LEGEND_WIDTH - SCALE_WIDTH))
    by_number = {second.second: second for second in window.seconds}
    seconds = [by_number.get(number) for number in shown]
    measured = [0 <= number < window.duration_s for number in shown]
    latest = window.overall or (window.seconds[-1] if window.seconds else None)
    lower = max(1, (height - 1) // 2)
    panels = (
        (
            [x.statements if x else None for x in seconds],
            palette.THROUGHPUT,
            max(1, height - 1 - lower),
            _speed_legend(latest),
        ),
        (
            [x.p99_ms if x else None for x in seconds],
            palette.LATENCY,
            lower,
            _latency_legend(latest),
        ),
    )
    lines = []
    for values, colour, rows, legend in panels:
        top = round_up(max(filter(None, values), default=0))
        styles = [colour if counts else palette.FAINT for counts in measured]
        for row, bars in enumerate(bar_rows(values, top, rows)):
            figure, unit = legend[row] if row < len(legend) else ("", "")
            line = Text.assemble(
                (f"{figure:>10}", f"bold {colour}" if row == 0 else palette.TEXT),
                (f" {unit}".ljust(LEGEND_WIDTH - 10), palette.QUIET),
                *_runs(zip(bars, styles, strict=True)),
            )
            lines.append(line.append(f" {_short(top)}" if top and not row else "", palette.QUIET))
    return [*lines, _axis(window, shown, seconds)]


def bar_rows(values: Sequence[float | None], top: float, rows: int) -> list[str]:
    """The bars' rows, from the top down. Anything above zero shows, and zero does not."""
    heights = [max(1, round(8 * rows * value / top)) if value else 0 for value in values]
    return [
        "".join(_EIGHTHS[min(8, max(0, height - 8 * row))] for height in heights)
        for row in reversed(range(rows))
    ]


def round_up(value: float) -> float:
    """Rounds up to a round figure, so that the scale seldom changes."""
    if value <= 0:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(n * power for n in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if n * power >= value)


def _runs(cells: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Neighbours of one style are joined, which is far cheaper to draw."""
    for style, run in groupby(cells, lambda cell: cell[1]):
        yield "".join(char for char, _ in run), style


def _numbers_shown(window: WindowView, columns: int) -> list[int]:
    """The second of each column. A short window gets several columns a second."""
    first = -math.ceil(window.warmup_s)
    planned = min(MOST_SECONDS, math.ceil(window.duration_s) - first)
    repeat = max(1, columns // planned)
    count = min(MOST_SECONDS, columns // repeat)
    if window.seconds:
        # A long closeout must not push the measured seconds out of sight.
        stop = min(window.seconds[-1].second + 1, math.ceil(window.duration_s))
        first = max(first, stop - count)
    return [first + column // repeat for column in range(count * repeat)]


def _axis(window: WindowView, shown: list[int], seconds: list[SecondView | None]) -> Text:
    marks = [("x", palette.BAD) if s and s.outage else ("─", palette.FAINT) for s in seconds]
    for stall in window.stalls:
        for column, number in enumerate(shown):
            if 0 <= number - stall.second < stall.seconds and marks[column][0] != "x":
                marks[column] = ("!", palette.BAD)
    starts = {number: shown.index(number) for number in shown}
    every = next((n for n in (1, 2, 5) if n * len(shown) >= 9 * len(starts)), 10)
    labels = [
        (column, f"╵{'-' if number < 0 else ''}{clock(abs(number))}", palette.QUIET)
        for number, column in starts.items()
        if number % every == 0 and number <= window.duration_s
    ]
    losses = [
        (starts[math.floor(lost.second)], f"▲ {lost.worker} lost ", palette.TONES["bad"])
        for lost in window.lost_workers
        if lost.second is not None and math.floor(lost.second) in starts
    ]
    marks += [(" ", "")] * SCALE_WIDTH
    taken: set[int] = set()
    for column, label, style in (*losses, *labels):
        cells = range(column, min(column + len(label), len(marks)))
        if taken.isdisjoint(cells):
            marks[cells.start : cells.stop] = [(char, style) for char in label[: len(cells)]]
            taken.update(cells)
    caption = ("whole window", palette.QUIET) if window.overall else (_lag(window), palette.WARN)
    return Text.assemble((caption[0].center(LEGEND_WIDTH), caption[1]), *_runs(marks))


def _lag(window: WindowView) -> str:
    """A second is drawn once every worker has reported it, so a silent one holds the chart up."""
    if window.phase not in ("warmup", "measure") or not window.seconds:
        return ""
    behind_s = window.elapsed_s - window.warmup_s - window.seconds[-1].second - 1
    return f"as of {behind_s:.0f} s ago" if behind_s >= 3 else ""


def _speed_legend(second: SpeedView | None) -> list[tuple[str, str]]:
    if second is None:
        return [("-", "stmt/s"), ("-", "txn/s")]
    return [(f"{second.statements:,.0f}", "stmt/s"), (f"{second.transactions:,.0f}", "txn/s")]


def _latency_legend(second: SpeedView | None) -> list[tuple[str, str]]:
    values = (second.p99_ms, second.p50_ms, second.max_ms) if second else (None, None, None)
    return list(zip(map(millis, values), ("ms p99", "ms p50", "ms max"), strict=True))


def _short(value: float) -> str:
    for suffix, factor in (("M", 1e6), ("k", 1e3)):
        if value >= factor:
            return f"{value / factor:g}{suffix}"
    return f"{value:g}"
