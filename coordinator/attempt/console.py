"""What a stage tells its user. It all goes to stderr and to the log, as plain text."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Lock, Timer

import rich.console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from shared.base.phrases import format_size
from shared.base.redaction import RedactingFormatter

PIPE_PROGRESS_EVERY_S = 10
SILENT_WAIT_S = 3
_CONTROL_CODES = {code: "?" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}
_log = logging.getLogger("tipoc")


class _Screen(rich.console.Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # A reader that leaves must not end a long stage.


def printable(text: str) -> str:
    return text.translate(_CONTROL_CODES)


class Bar:
    """Progress towards `total`. Any thread may move it."""

    def __init__(self, console: "Console", label: str, total: float, unit: str) -> None:
        self._console, self._label, self._total, self._unit = console, label, total, unit
        self._done = 0.0
        self._lock = Lock()
        self._started_s = self._told_s = time.monotonic()
        self.task = console.bars.add_task(printable(label), total=total, unit=unit, state="")

    def advance(self, amount: float = 1) -> None:
        with self._lock:
            self._move_to(self._done + amount)

    def update(self, done: float) -> None:
        with self._lock:
            self._move_to(done)

    def _move_to(self, done: float) -> None:
        self._done, now_s = done, time.monotonic()
        total = max(self._total, done)  # Totals are often estimates.
        if self._unit == "bytes":
            state = f"{format_size(done)} of {format_size(total)}"
        else:
            state = f"{done:,.0f} of {total:,.0f} {self._unit}"
        if 0 < done < total:
            left_s = (now_s - self._started_s) * (total - done) / done
            state += f", {timedelta(seconds=round(left_s))} left"
        stage_left_s = self._console.stage_left_s(done / total) if total else None
        if stage_left_s is not None:
            state += f"; whole stage: about {timedelta(seconds=round(stage_left_s))} left"
        self._console.bars.update(self.task, completed=done, state=state, stage_left_s=stage_left_s)
        if now_s - self._told_s >= PIPE_PROGRESS_EVERY_S:
            self._told_s = now_s
            tell = self._console.log if self._console.is_terminal else self._console.say
            tell(f"{self._label}: {state}")


class Console:
    def __init__(self, stderr: bool = True) -> None:
        self._screen = _Screen(stderr=stderr, markup=False, emoji=False, highlight=False)
        self.is_terminal = self._screen.is_interactive
        # For monitors: the last line said, and the seconds of each step, None while it lasts.
        self.last_line = ""
        self.steps: dict[str, float | None] = {}
        # Given how much of the step under way is done.
        self.stage_left_s: Callable[[float], float | None] = lambda share: None
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[state]}", markup=False),
            console=self._screen,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self.is_terminal,
        )
        self._bars_lock = Lock()

    @contextmanager
    def logging_to(self, path: Path) -> Iterator[None]:
        """Send this console's lines, and every logger's, to the end of `path`."""
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(RedactingFormatter("%(asctime)s %(levelname)s %(name)s %(message)s"))
        root = logging.getLogger()
        root.setLevel(logging.INFO)
        root.addHandler(handler)
        try:
            yield
        finally:
            root.removeHandler(handler)
            try:
                handler.close()
            except OSError as error:
                self.warn(f"The log {path} is incomplete: {error.strerror}.")

    def log(self, text: str) -> None:
        """Writes to the log alone."""
        _log.info("%s", text)

    def say(self, text: str, style: str = "") -> None:
        self.log(text)
        self.last_line = printable(text)
        self._screen.print(Text(self.last_line, style), soft_wrap=True)

    def warn(self, text: str) -> None:
        self.say(f"warning: {text}", "yellow")

    def error(self, text: str) -> None:
        self.say(f"error: {text}", "red")

    @contextmanager
    def waiting(self, what: str, limit_s: float) -> Iterator[None]:
        """If the block lasts, say what it waits for. The block itself keeps to the limit."""
        timer = Timer(SILENT_WAIT_S, self.say, [f"Waiting for {what}, for up to {limit_s:,.0f} s."])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """The first column is set to the left, and the others, being figures, to the right."""
        table = Table(box=None, pad_edge=False)
        for number, title in enumerate(header):
            justify: rich.console.JustifyMethod = "right" if number else "left"
            table.add_column(Text(printable(title)), justify=justify, overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        for line in (header, *rows):
            self.log("\t".join(line))
        if not self.is_terminal:
            self._screen.width = 200  # A pipe has no width to fold at.
        self._screen.print(table)

    @contextmanager
    def progress(self, label: str, total: float, unit: str = "bytes") -> Iterator[Bar]:
        """A bar on a terminal, and a line now and then elsewhere. Several may be open at once."""
        with self._bars_lock:
            bar = Bar(self, label, total, unit)
            self.bars.start()
        try:
            yield bar
        finally:
            with self._bars_lock:
                self.bars.remove_task(bar.task)
                if self.is_terminal and not self.bars.tasks:
                    self.bars.stop()
