"""A sweep's cells, as the report, the terminal and the list of runs tell of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from coordinator.analysis.sweep.plan import ANALYTIC_SESSIONS, SESSIONS
from coordinator.evidence.experiments import Sweep, SweepRun
from coordinator.evidence.sweeps import SweepCell
from coordinator.evidence.window import WindowResult
from coordinator.report.causes import cause_title
from coordinator.report.formats import figure, plain


class CellRow(NamedTuple):
    cell: SweepCell
    windows: list[WindowResult]  # Of the rounds, valid or not.
    is_best: bool
    marks: list[str]

    @property
    def cause(self) -> str:
        return cause_title(self.windows[0], self.cell.cause) if self.cell.cause else ""

    @property
    def cause_text(self) -> str:
        """As the last valid window with that cause tells it."""
        valid = (x for x in reversed(self.windows) if x.window in self.cell.windows)
        leading = (cause for window in valid for cause in window.diagnosis[:1])
        return next((each.text for each in leading if each.code == self.cell.cause), "")


def cell_rows(result: SweepRun) -> list[CellRow]:
    sweep, rows = result.sweep, []
    for at, cell in enumerate(sweep.cells):
        windows = result.windows_of(at)
        is_best = sweep.finished and at == sweep.best
        is_near = at in sweep.near_best and (at != sweep.baseline or sweep.gain is None)
        marks = {
            "baseline": at == sweep.baseline,
            "best": is_best,
            "may equal the best": sweep.finished and is_near,
            "failed": cell.failure,
            "not run": not (windows or cell.failure),
            "no trading": windows and not windows[0].declared_mix.has_built_in,
            "a window is not valid": len(cell.windows) < len(windows) and not cell.failure,
            "past a latency limit": cell.past_limit,
            "not durable": cell.durable is False,
            "limited by the driver": any(each.driver.saturated for each in windows),
        }
        rows.append(CellRow(cell, windows, is_best, [x for x, holds in marks.items() if holds]))
    return rows


def explanations(rows: Iterable[CellRow]) -> Iterator[tuple[str, str]]:
    """Titled texts: each cause once, from its fastest cell, and what rules any cell out."""
    rows = sorted(rows, key=lambda row: row.cell.statement_qps or 0)
    for row in reversed({row.cause: row for row in rows if row.cause_text}.values()):
        yield row.cause, f"With {row.cell.name}: {row.cause_text}"
    for cell in (row.cell for row in rows):
        if cell.failure or cell.past_limit:
            title = "failed" if cell.failure else "past a limit"
            yield title, f"With {cell.name}: {cell.failure or cell.past_limit}"


def asks_of_scaling(sweep: Sweep) -> bool:
    return any(x.x is not None for x in sweep.cells) or [x.key for x in sweep.axes] == [SESSIONS]


def asks_of_analytics(sweep: Sweep) -> bool:
    return any(axis.key == ANALYTIC_SESSIONS for axis in sweep.axes)


def ends_of_curve(sweep: Sweep) -> Iterator[str]:
    """The smallest and the largest cell of a single axis, which no result has picked out."""

    def size(cell: SweepCell) -> float:
        given = cell.values.get(SESSIONS, cell.x)
        return given if isinstance(given, int | float) else 0

    cells = sorted((x for x in sweep.cells if size(x) and x.transactions_per_second), key=size)
    if len(sweep.axes) == 1 and cells[1:]:
        first, last = cells[0], cells[-1]
        yield (
            f"It ran {figure(first.transactions_per_second)} transactions a second with "
            f"{first.name}, and {figure(last.transactions_per_second)} with {last.name}"
            f"{', past a latency limit' * bool(last.past_limit)}."
        )


def scaling_and_costs(sweep: Sweep) -> Iterator[str]:
    """A sentence for the cell of the highest x, and for the dearest to each of the two sides."""
    cells = sweep.cells
    if scaled := [cell for cell in cells if cell.efficiency and cell.x != cells[0].x]:
        top = max(scaled, key=lambda cell: (cell.x, cell.statement_qps))
        yield (
            f"At x = {plain(top.x or 0)} ({top.name}), throughput was {top.efficiency:.0%} of "
            "what linear scaling from the first case would give."
        )
    trading = [(x.trading_kept, at, x.trading_against) for at, x in enumerate(cells)]
    yield from _dearest(sweep, "trading kept {:.0%} of its throughput", trading)
    analytics = [(x.analytics_kept, at, x.analytics_against) for at, x in enumerate(cells)]
    yield from _dearest(sweep, "the analytics kept {:.0%} of their queries an hour", analytics)


def _dearest(
    sweep: Sweep, phrase: str, shares: Iterable[tuple[float | None, int, int | None]]
) -> Iterator[str]:
    known = [(x, at, other) for x, at, other in shares if x is not None and other is not None]
    for share, at, other in sorted(known)[:1]:
        name, against = sweep.cells[at].name, sweep.cells[other].name
        yield f"With {name}, {phrase.format(share)}, compared with {against}."
