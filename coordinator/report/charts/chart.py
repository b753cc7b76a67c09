"""What a chart is made of, for the report and the live page. chart.html draws it as SVG.

Places are percentages of a panel, so a chart fits any width while its text keeps its size.
A `style` is a class in style.css.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import ceil, floor, inf, log2, log10
from typing import NamedTuple

from attrs import frozen

from coordinator.report.formats import plain

# The characters that fit across a chart, for each width that style.css tells apart.
COLUMNS = {"wide": 94, "narrow": 43, "tiny": 35}
LEAST_MARGIN = 7  # In characters. Charts of the same seconds then line up.
FLAG_WIDTH = 7  # In percent, on a phone.
FLAG_ROWS = 3

Range = tuple[float, float]
Step = tuple[float, float, float | None]  # A start, an end, and the value between them if known.


@frozen
class Axis:
    low: float
    high: float
    ticks: dict[float, str]  # On a y axis, a label may have several lines.
    title: str = ""
    is_log: bool = False

    def at(self, value: float) -> float:
        """The value's place, from the left."""
        scale = log2 if self.is_log else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * share, 2)

    def down(self, value: float) -> float:
        """The value's place, from the top."""
        return round(100 - self.at(value), 2)

    def labelled(self, columns: int) -> list[float]:
        """The ticks whose labels fit side by side in so many characters."""
        apart = 100 * (max(map(len, self.ticks.values()), default=0) + 1) / columns
        kept: list[float] = []
        for tick in self.ticks:
            if not kept or self.at(tick) - self.at(kept[-1]) >= apart:
                kept.append(tick)
        return kept


def from_zero(highest: float, most_steps: int = 5, unit: str = "", title: str = "") -> Axis:
    """Every measured quantity is drawn on a linear axis that starts at zero."""
    top = 1.1 * highest or 1
    power = 10.0 ** floor(log10(top / most_steps))
    step = next(n * power for n in (1, 2, 2.5, 5, 10, 20) if n * power * most_steps >= top)
    ticks = [n * step for n in range(ceil(top / step) + 1)]
    return Axis(0, ticks[-1], {tick: plain(tick) + unit for tick in ticks}, title)


def categories(labels: Sequence[str], title: str = "") -> Axis:
    """The first is at 0, the next at 1."""
    return Axis(-0.6, len(labels) - 0.4, dict(enumerate(labels)), title)


class Line(NamedTuple):
    style: str
    runs: list[list[tuple[float, float]]]  # The line is broken between them.
    name: str = ""  # For the legend.

    @property
    def highest(self) -> float:
        return max((y for run in self.runs for _, y in run), default=0)


def stepped(style: str, steps: Iterable[Step], name: str = "") -> Line:
    """Level across each step, and broken where one is missing or has no value."""
    runs: list[list[tuple[float, float]]] = []
    last_end = None
    for start, end, value in steps:
        if value is not None:
            if start != last_end:
                runs.append([])
            runs[-1] += (start, value), (end, value)
        last_end = None if value is None else end
    return Line(style, runs, name)


class Box(NamedTuple):
    """A bar, an interval or a shaded span. Without a range, it covers the whole axis."""

    style: str
    x: Range | None = None
    y: Range | None = None
    name: str = ""  # Of a span, for the legend.


def shaded(style: str, spans: Iterable[Range], name: str = "") -> list[Box]:
    """Spans that touch become one. The legend calls them by their style, if they have no name."""
    runs = stepped(style, ((start, end, 0) for start, end in spans)).runs
    return [Box(style, (run[0][0], run[-1][0]), name=name or style) for run in runs]


class Rule(NamedTuple):
    """A straight line. Without `x`, it crosses the panel."""

    style: str
    y: Range
    x: Range | None = None
    label: str = ""


class Dot(NamedTuple):
    style: str
    x: float
    y: float


class Flag(NamedTuple):
    x: float
    number: int
    is_fault: bool


@frozen
class Panel:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()  # The first lies on top.
    boxes: Sequence[Box] = ()
    rules: Sequence[Rule] = ()
    dots: Sequence[Dot] = ()
    height_em: float = 11
    has_rows: bool = False  # Its y axis lists names, so its grid follows x.

    def path(self, line: Line) -> str:
        moves = []
        for run in line.runs:
            places = [(f"{self.x.at(x):g}", f"{self.y.down(y):g}") for x, y in run]
            moves += ["M{} {}".format(*place) for place in places[:1]]
            for (last_x, last_y), (x, y) in pairwise(places):
                if (x, y) != (last_x, last_y):
                    moves.append(
                        f"H{x}" if y == last_y else f"V{y}" if x == last_x else f"L{x} {y}"
                    )
        return "".join(moves)


def line_panel(title: str, x: Axis, *lines: Line) -> Panel:
    return Panel(title, x, from_zero(max(line.highest for line in lines)), lines)


@frozen
class Chart:
    """Panels above each other. The spans and the flags cross them all."""

    description: str
    panels: Sequence[Panel]
    spans: Sequence[Box] = ()
    flags: Sequence[Flag] = ()

    @property
    def margin(self) -> int:
        """The characters that the labels of the y axes take."""
        labels = (label for panel in self.panels for label in panel.y.ticks.values())
        return max([LEAST_MARGIN, *(len(line) for x in labels for line in x.splitlines())])

    def x_labels(self, panel: Panel) -> Iterator[tuple[float, str]]:
        """Each tick that has a label, with the widths at which the label shows."""
        shown = {
            width: panel.x.labelled(max(1, columns - self.margin))
            for width, columns in COLUMNS.items()
        }
        for tick in panel.x.ticks:
            if widths := [width for width in shown if tick in shown[width]]:
                yield tick, " ".join(widths)

    def legend(self, panel: Panel) -> dict[str, str]:
        """Styles by their names. The first panel explains the spans too."""
        named: list[Line | Box] = [*panel.lines, *(self.spans if panel is self.panels[0] else ())]
        return {each.name: each.style for each in named if each.name}

    def flag_rows(self) -> list[int]:
        """A flag that would cover its neighbour goes into another row."""
        last_at, rows = [-inf] * FLAG_ROWS, []
        for flag in self.flags:
            at = self.panels[0].x.at(flag.x)
            free = (row for row, taken in enumerate(last_at) if at - taken >= FLAG_WIDTH)
            rows.append(next(free, last_at.index(min(last_at))))
            last_at[rows[-1]] = at
        return rows
