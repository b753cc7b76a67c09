"""Files that only grow: the journal, and every file with a row for each second."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from coordinator.evidence.files import flush_to_disk


class AppendOnlyFile:
    """A kill or a full disk can tear only the last line, which readers then pass over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("ab")

    def add(self, line: bytes) -> None:
        self._file.write(line + b"\n")

    def add_row(self, cells: Iterable[object]) -> None:
        """A line of CSV. None is an empty cell."""
        text = io.StringIO()
        csv.writer(text, lineterminator="").writerow(cells)
        self.add(text.getvalue().encode())

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        with self._file:
            self._file.flush()
            flush_to_disk(self._file.fileno())


def whole_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    return (line for line in lines if line.endswith(b"\n"))
