"""`list` for people: a line for each run, and beneath it one for each cell or step of a ramp."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from coordinator.attempt.console import printable
from coordinator.evidence.experiments import RampRun, SweepRun
from coordinator.evidence.window import WindowResult
from coordinator.report.summary import step_rows
from coordinator.report.sweeps import cell_rows
from coordinator.report.terminal import cell_speed, speed_cells
from coordinator.results.rows import shown
from coordinator.results.stored_comparisons import StoredComparison, of_both
from coordinator.results.stored_runs import StoredRun
from shared.base.dialect import ServerKind
from shared.base.phrases import format_size

_FIGURES = ("size", "sessions", "statements/s", "p99 ms")
_HEADER = (
    *("run", "date (UTC)", "label", "server", "size", "mode", "sessions", "statements/s"),
    *("p99 ms", "status", "cause", "finding"),
)
_WIDEST_LABEL, _WIDEST_SERVER, _WIDEST_FINDING = 40, 24, 72


def lines_of(run: StoredRun | StoredComparison) -> list[tuple[str, ...]]:
    """Those beneath a run leave out what they share with it."""
    if isinstance(run, StoredComparison):
        return [_of_comparison(run)]
    shared = [""] * (_HEADER.index("sessions") - 1)
    parts = (
        (f"  {_cut(name, _WIDEST_FINDING)}", *shared, sessions, *speed, "", "", note)
        for name, sessions, speed, note in _parts(run)
    )
    return [_of_run(run), *parts]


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


def _of_run(run: StoredRun) -> tuple[str, ...]:
    start, window, windows = (
        run.receipt.start,
        run.headline,
        [x.result for x in run.receipt.windows],
    )
    cause, turn = run.main_cause, run.turn
    trial = ""
    if turn:
        trial = f"In pair {turn.pair}" if turn.pair else "An uncounted trial"
        trial += f" of {shown(turn.comparison)}. "
    return (
        *_heading(run),
        _cut(_server(start.server.version), _WIDEST_SERVER) if start else "-",
        format_size(start.world.size) if start else "-",
        _mode(run.mode or "-", windows),
        _sessions([window] if window else windows),
        *speed_cells(window),
        run.status,
        cause.code if cause and cause.code != "unknown" else "",
        trial + _cut(run.main_finding, _WIDEST_FINDING),
    )


def _of_comparison(stored: StoredComparison) -> tuple[str, ...]:
    windows = stored.windows
    return (
        *_heading(stored),
        of_both(_cut(_server(x.server.version), _WIDEST_SERVER) for x in windows) or "-",
        format_size(stored.result.world.size),
        _mode(stored.mode, windows),
        _sessions(windows),
        *speed_cells(None),
        stored.status,
        "",
        _cut(stored.main_finding, _WIDEST_FINDING),
    )


def _heading(result: StoredRun | StoredComparison) -> tuple[str, str, str]:
    began = f"{result.started:%Y-%m-%d %H:%M}"
    return shown(result.folder), began, _cut(result.label, _WIDEST_LABEL)


def _mode(mode: str, windows: Sequence[WindowResult]) -> str:
    return f"{mode}, not standard" if any(each.departures for each in windows) else mode


def _sessions(windows: Sequence[WindowResult]) -> str:
    sessions = sorted({each.concurrency for each in windows})
    return "-".join(map(str, dict.fromkeys(sessions[:1] + sessions[-1:]))) or "-"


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
