"""A sweep's picture: its first axis runs across, and each value of the second has a line."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import NamedTuple

from coordinator.analysis.sweep.plan import name_on, title_of
from coordinator.evidence.experiments import LatencyLimit, Sweep
from coordinator.evidence.sweeps import SweepCell
from coordinator.report.charts.chart import (
    Axis,
    Chart,
    Dot,
    Line,
    Panel,
    Rule,
    categories,
    from_zero,
)
from coordinator.report.formats import plain
from coordinator.scenario.model import CASE
from coordinator.scenario.row_keys import ALL

_STYLES = ("dark", "amber", "green", "violet", "mid", "brown", "teal", "base")
_LONGEST_TICK = 14
_APART = 0.009  # Of the width, so that no line's interval hides another's.
_CAP = 0.008  # Of the width, to each side of an interval's end.

Figure = Callable[[SweepCell], float | None]


class _Series(NamedTuple):
    style: str
    name: str
    cells: list[tuple[float, SweepCell]]  # Each with its place, from the left.


def sweep_curves(sweep: Sweep, limits: Sequence[LatencyLimit]) -> Chart:
    x, places = _across(sweep)
    series = _series(sweep, x, places)
    best = sweep.best_cell if sweep.finished else None

    def panel(title: str, figure: Figure, *rules: Rule, height_em: float = 8) -> Panel:
        lines, dots = [], []
        for style, name, cells in series:
            runs: list[list[tuple[float, float]]] = [[]]
            for at, cell in cells:
                if (value := figure(cell)) is None:
                    runs.append([])
                    continue
                runs[-1].append((at, value))
                marks = " hollow" * (cell.durable is False)
                dots += [Dot(f"{style} halo", at, value)] * (cell is best)
                dots.append(Dot(("red" if cell.failure else style) + marks, at, value))
            if any(runs):
                lines.append(Line(style, [run for run in runs if run], name))
        highest = max([0, *(dot.y for dot in dots), *(max(rule.y) for rule in rules)])
        return Panel(title, x, from_zero(highest), lines, (), rules, dots, height_em)

    ends = [
        rule
        for style, _, cells in series
        for at, cell in cells
        for rule in _error_bar(style, at, cell.interval or (), _CAP * (x.high - x.low))
    ]
    speed = panel("Statements a second", lambda x: x.statement_qps, *ends, height_em=14)
    of_all = (each.ms for each in limits if (each.percentile, each.transaction) == ("p99", ALL))
    limit = [Rule("limit", (ms, ms), label=f"max_p99, {plain(ms)} ms") for ms in of_all]
    linear = Rule("limit", (100, 100), label="linear")
    others = [
        panel("p99 latency, ms", lambda x: x.p99_ms, *limit),
        panel("Efficiency, %", lambda x: x.efficiency and 100 * x.efficiency, linear),
        panel("Analytic queries an hour", lambda x: x.analytic_queries_per_hour),
    ]
    panels = [speed, *(each for each in others if each.dots)]
    return Chart(f"Throughput and latency against {x.title}", panels)


def _error_bar(style: str, at: float, ends: Sequence[float], reach: float) -> list[Rule]:
    caps = [Rule(style, (end, end), (at - reach, at + reach)) for end in ends]
    return [Rule(style, (ends[0], ends[1]), (at, at)), *caps] if ends else []


def _across(sweep: Sweep) -> tuple[Axis, list[float]]:
    """The x axis, and the place on it of each value."""
    first = sweep.axes[0]
    if xs := [cell.x for cell in sweep.cells[:: len(sweep.cells) // len(first.labels)] if cell.x]:
        return Axis(0, 1.08 * max(xs), {x: plain(x) for x in sorted(xs)}, "x"), xs
    ticks = [x if len(x) <= _LONGEST_TICK else f"{x[: _LONGEST_TICK - 1]}…" for x in first.labels]
    title = title_of(first.key)
    title = title.capitalize() if first.key == CASE or title.endswith("sessions") else title
    return categories(ticks, title), [*range(len(ticks))]


def _series(sweep: Sweep, x: Axis, places: Sequence[float]) -> list[_Series]:
    count, series = len(sweep.cells) // len(places), []
    for line, style in zip(range(count), cycle(_STYLES), strict=False):
        shift = (line - (count - 1) / 2) * (x.high - x.low) * _APART * min(1, len(_STYLES) / count)
        cells = zip((at + shift for at in places), sweep.cells[line::count], strict=True)
        name = name_on(sweep.axes, 1, line) if count > 1 else ""
        series.append(_Series(style, name, sorted(cells, key=lambda each: each[0])))
    return series
