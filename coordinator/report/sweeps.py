"""A sweep's cells, as the report, the terminal and the list of runs tell of them."""

from collections.abc import Iterator
from typing import NamedTuple

from coordinator.evidence.experiments import Sweep, SweepRun
from coordinator.evidence.sweeps import SweepCell
from coordinator.evidence.window import WindowResult
from coordinator.report.formats import plain, words


class CellRow(NamedTuple):
    cell: SweepCell
    windows: list[WindowResult]  # Of the rounds, valid or not.
    is_best: bool
    marks: list[str]

    @property
    def cause(self) -> str:
        return words(self.cell.cause or "").replace("cpu", "CPU")

    @property
    def explanation(self) -> str:
        """Its failure, or else its cause as the last window that had it tells it."""
        valid = (x for x in reversed(self.windows) if x.window in self.cell.windows)
        leading = (cause for window in valid for cause in window.diagnosis[:1])
        text = next((each.text for each in leading if each.code == self.cell.cause), None)
        return " ".join(filter(None, (self.cell.failure or text, self.cell.past_limit)))


def cell_rows(result: SweepRun) -> list[CellRow]:
    sweep, rows = result.sweep, []
    for at, cell in enumerate(sweep.cells):
        windows = result.windows_of(at)
        is_best = sweep.finished and at == sweep.best
        is_near = at in sweep.near_best and (at != sweep.baseline or sweep.gain is None)
        marks = {
            "baseline": at == sweep.baseline,
            "best": is_best,
            "not told from the best": sweep.finished and is_near,
            "failed": cell.failure,
            "not run": not (windows or cell.failure),
            "a window is not valid": len(cell.windows) < len(windows) and not cell.failure,
            "past a latency limit": cell.past_limit,
            "not durable": cell.durable is False,
            "limited by the driver": any(each.driver.saturated for each in windows),
        }
        rows.append(CellRow(cell, windows, is_best, [x for x, holds in marks.items() if holds]))
    return rows


def scaling_and_costs(sweep: Sweep) -> Iterator[str]:
    """A sentence for the cell of the highest x, and for the dearest to each of the two sides."""
    cells = sweep.cells
    if scaled := [cell for cell in cells if cell.efficiency and cell.x != cells[0].x]:
        top = max(scaled, key=lambda cell: (cell.x, cell.statement_qps))
        yield (
            f"At x = {plain(top.x or 0)} ({top.name}), throughput was {top.efficiency:.0%} of "
            "what linear scaling from the first case would give."
        )
    for what, shares in (
        (
            "trading kept {:.0%} of its throughput",
            [(x.trading_kept, x.trading_against) for x in cells],
        ),
        (
            "the analytics kept {:.0%} of their queries an hour",
            [(x.analytics_kept, x.analytics_against) for x in cells],
        ),
    ):
        known = [
            (share, at, other) for at, (share, other) in enumerate(shares) if other is not None
        ]
        if known:
            share, at, other = min(known)
            yield f"With {cells[at].name}, {what.format(share)} with {cells[other].name}."
