"""`list` for people: a line for each run, and beneath it one for each cell or step of a ramp."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from coordinator.attempt.console import printable
from coordinator.evidence.experiments import RampRun, SweepRun
from coordinator.report.summary import step_rows
from coordinator.report.sweeps import cell_rows
from coordinator.report.terminal import cell_speed, speed_cells
from coordinator.results.stored_runs import StoredRun
from shared.base.dialect import ServerKind
from shared.base.phrases import format_size

_FIGURES = ("size", "sessions", "statements/s", "p99 ms")
_HEADER = (
    *("run", "date (UTC)", "label", "server", "size", "mode", "sessions", "statements/s"),
    *("p99 ms", "status", "finding"),
)
_WIDEST_LABEL, _WIDEST_SERVER, _WIDEST_FINDING = 40, 24, 72


def lines_of(run: StoredRun) -> list[tuple[str, ...]]:
    """Those beneath a run leave out what they share with it."""
    shared = [""] * (_HEADER.index("sessions") - 1)
    parts = (
        (f"  {_cut(name, _WIDEST_FINDING)}", *shared, sessions, *speed, "", note)
        for name, sessions, speed, note in _parts(run)
    )
    return [cells_of(run), *parts]


def _parts(run: StoredRun) -> Iterator[tuple[str, str, tuple[str, str], str]]:
    """The guard's objection stands in place of a rejected run's."""
    result = None if run.objection else run.receipt.result
    if isinstance(result, RampRun):
        for step, _, note in step_rows(result):
            yield f"step {step.window}", str(step.concurrency), speed_cells(step), note
    elif isinstance(result, SweepRun):
        for row in cell_rows(result):
            sessions = str(row.windows[0].concurrency) if row.windows else "-"
            yield row.cell.name, sessions, cell_speed(row.cell), ", ".join(row.marks)


def cells_of(run: StoredRun) -> tuple[str, ...]:
    receipt, window, mode = run.receipt, run.headline, run.receipt.mode or "-"
    sessions = sorted(
        {window.concurrency} if window else {x.result.concurrency for x in receipt.windows}
    )
    return (
        str(run.folder).encode(errors="replace").decode(),
        f"{run.started:%Y-%m-%d %H:%M}",
        _cut(run.label, _WIDEST_LABEL),
        _cut(_server(receipt.start.server.version), _WIDEST_SERVER) if receipt.start else "-",
        format_size(receipt.start.world.size) if receipt.start else "-",
        f"{mode}, not standard" if any(x.result.departures for x in receipt.windows) else mode,
        "-".join(map(str, dict.fromkeys(sessions[:1] + sessions[-1:]))) or "-",
        *speed_cells(window),
        run.status,
        _cut(run.main_finding, _WIDEST_FINDING),
    )


def table_of(rows: Sequence[Sequence[str]]) -> str:
    """No line is folded, so that a run's folder can be copied, and grep finds its whole row."""
    lines = [_HEADER, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(title: str, width: int, cell: str) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if title in _FIGURES else cell + space

    return "\n".join("  ".join(map(padded, _HEADER, widths, line)).rstrip() for line in lines)


def _server(version: str) -> str:
    """A server's product and release, without the packager's suffix."""
    product = ServerKind.of(version).facts.product
    release = version.rpartition("-TiDB-")[2].removeprefix(product).partition("-")[0]
    return " ".join([product, *release.split()[:1]])


def _cut(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if cell_len(text) <= width else set_cell_size(text, width - 3).rstrip() + "..."
