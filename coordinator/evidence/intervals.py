"""intervals.csv: a row for each measured second, from which any rate can be worked out again."""

import csv
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import attrs
import msgspec
from attrs import Factory, define

from coordinator.evidence.append_only import AppendOnlyFile, whole_lines
from coordinator.evidence.side_files import utc_time
from coordinator.evidence.values import Amount, Count
from shared.base.errors import Refusal
from shared.workload.transaction_types import TransactionType


@define
class Second:
    """One second of the whole fleet."""

    window: Count
    second: int  # From the start of measurement: negative in the warm-up.
    statements: Count = 0
    transactions: Count = 0
    retries: Count = 0
    errors: Count = 0
    p50_ms: float | None = None
    p99_ms: float | None = None
    max_ms: float | None = None
    outage: bool = False
    workers: Count = 0  # That reported.
    mee_backlog: Count = 0  # The market's overdue work.
    worker_cpu_seconds: float = 0.0
    counts: dict[str, Count] = Factory(dict)  # In the file, a column for each transaction type.
    in_flight: Count = 0  # At the second's end.
    oldest_in_flight_ms: Amount = 0.0
    held_back: bool = False  # The market's backlog held new work back.


_FIELDS = [field.name for field in attrs.fields(Second)]


def _cells(second: Second) -> Iterator[tuple[str, object]]:
    for name in _FIELDS:
        if name == "counts":
            yield from ((kind.value, second.counts.get(kind, 0)) for kind in TransactionType)
        else:
            value = getattr(second, name)
            yield name, int(value) if isinstance(value, bool) else value


class IntervalFile(AppendOnlyFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.add_row([*(name for name, _ in _cells(Second(0, 0))), "time"])

    def add_seconds(self, seconds: Iterable[Second], unix_start_s: float) -> None:
        """`unix_start_s` is the wall clock's time at which their window's second 0 began."""
        for second in seconds:
            time = utc_time(unix_start_s + second.second)
            self.add_row([*(cell for _, cell in _cells(second)), time])
        self.flush()


def read_seconds(
    lines: Iterable[bytes], file_name: str, types: Collection[str]
) -> Iterator[Second]:
    """By column name, passing over unknown columns."""
    rows = csv.DictReader(line.decode(errors="replace") for line in whole_lines(lines))
    try:
        for row in rows:
            known = {name: row[name] or None for name in _FIELDS if name in row}
            counts = {kind: row[kind] for kind in types}
            yield msgspec.convert({**known, "counts": counts}, Second, strict=False)
    except (csv.Error, KeyError, msgspec.ValidationError) as error:
        raise Refusal(f"Line {rows.line_num} of {file_name} is damaged.") from error
