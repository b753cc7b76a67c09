"""A run's files of seconds, plans and latencies."""

import csv
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import attrs
import msgspec
from attrs import Factory, astuple, define, fields, frozen

from coordinator.evidence.files import AppendOnlyFile, whole_lines
from coordinator.evidence.hosts import LOAD_FIGURES, HostSecond
from coordinator.evidence.limits import bounded_lines
from coordinator.evidence.observation import MEANS, PEAKS, TOTALS, ServerSecond
from coordinator.evidence.values import Amount, Count
from shared.base.errors import Refusal
from shared.workload.transaction_types import TransactionType

SERVER_SECONDS, HOST_SECONDS, PLANS = "server.csv", "hosts.csv", "plans.jsonl"
TYPE_SECONDS, HISTOGRAMS = "latency.csv", "histograms.jsonl"
SIDE_FILES = (SERVER_SECONDS, HOST_SECONDS, PLANS, TYPE_SECONDS, HISTOGRAMS)

_SERVER_FIELDS = ("window", "second", "address", "seconds", *TOTALS, *MEANS, *PEAKS)
_HOST_FIELDS = ("window", "second", "address", "seconds", *LOAD_FIGURES)
_Row = TypeVar("_Row")


@frozen(kw_only=True)
class Plan:
    """A line of plans.jsonl. It is written for a statement's first window, and on a change."""

    window: Count
    id: str
    sql: str  # With the inputs of one real execution.
    columns: list[str] = Factory(list)  # Of EXPLAIN.
    steps: list[list[str | None]] = Factory(list)
    problem: str | None = None
    change: str | None = None
    reason: str | None = None  # Why there is no plan.


@frozen
class TypeSecond:
    """A row of latency.csv: the transactions of one type that began in the window."""

    window: Count
    second: Count  # In which they ended, which may be after it.
    transaction: str
    count: Count
    p50_ms: Amount
    p90_ms: Amount
    p95_ms: Amount
    p99_ms: Amount
    max_ms: Amount


@frozen(kw_only=True)
class StoredHistogram:
    """A line of histograms.jsonl."""

    window: Count
    transaction: str
    # "latency". An open loop adds "service_time", and "dropped_wait", which is part of "latency".
    # An event's impact adds such as "seconds 10 to 19", for the transaction "all".
    measure: str
    max_us: Count
    buckets: list[tuple[Count, Count]]  # The highest microsecond of each, and its count.


def utc_time(unix_s: float) -> str:
    time = datetime.fromtimestamp(unix_s, UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class SideFiles:
    """Each file is made when it gets its first line."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, AppendOnlyFile] = {}

    def add_server_seconds(self, seconds: Iterable[ServerSecond], unix_start_s: float) -> None:
        header = *_SERVER_FIELDS, "longest_statement", "blocker", "blocker_is_other_client", "time"
        rows = (
            (
                *(getattr(each, name) for name in _SERVER_FIELDS),
                each.longest_statement,
                each.blocker and each.blocker.session,
                each.blocker and int(each.blocker.other_client),
                utc_time(unix_start_s + each.second),
            )
            for each in seconds
        )
        self._add_rows(SERVER_SECONDS, header, rows)

    def add_host_seconds(self, seconds: Iterable[HostSecond], unix_start_s: float) -> None:
        rows = (
            (*(getattr(each, name) for name in _HOST_FIELDS), utc_time(unix_start_s + each.second))
            for each in seconds
        )
        self._add_rows(HOST_SECONDS, (*_HOST_FIELDS, "time"), rows)

    def add_type_seconds(self, seconds: Iterable[TypeSecond], unix_start_s: float) -> None:
        rows = ((*astuple(each), utc_time(unix_start_s + each.second)) for each in seconds)
        self._add_rows(TYPE_SECONDS, (*(field.name for field in fields(TypeSecond)), "time"), rows)

    def add_lines(self, name: str, lines: Iterable[Plan | StoredHistogram]) -> None:
        for line in lines:
            self._file(name).add(msgspec.json.encode(line))
        self._flush(name)

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _add_rows(self, name: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
        for row in rows:
            if name not in self._files:
                self._file(name).add_row(header)
            self._files[name].add_row(row)
        self._flush(name)

    def _file(self, name: str) -> AppendOnlyFile:
        if name not in self._files:
            self._files[name] = AppendOnlyFile(self._folder / name)
        return self._files[name]

    def _flush(self, name: str) -> None:
        if name in self._files:
            self._files[name].flush()


def _lines(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            yield from whole_lines(line for _, line in bounded_lines(file, path.name))


def read_server_seconds(folder: Path) -> Iterator[ServerSecond]:
    """The servers' seconds, with their figures alone. A run that did not observe has none."""
    return _read_rows(folder / SERVER_SECONDS, _SERVER_FIELDS, ServerSecond)


def read_host_seconds(folder: Path) -> Iterator[HostSecond]:
    return _read_rows(folder / HOST_SECONDS, _HOST_FIELDS, HostSecond)


def _read_rows(path: Path, names: Collection[str], kind: type[_Row]) -> Iterator[_Row]:
    rows = csv.DictReader(line.decode(errors="replace") for line in _lines(path))
    try:
        for row in rows:
            known = {name: row[name] or None for name in names if name in row}
            yield msgspec.convert(known, kind, strict=False)
    except (csv.Error, msgspec.ValidationError) as error:
        raise Refusal(f"Line {rows.line_num} of {path.name} is damaged.") from error


def read_plans(folder: Path) -> Iterator[Plan]:
    for number, line in enumerate(_lines(folder / PLANS), 1):
        try:
            yield msgspec.json.decode(line, type=Plan)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Refusal(f"Line {number} of {PLANS} is damaged.") from error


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
    def __init__(self, path: Path, queries: Collection[str] = ()) -> None:
        """Each of the run's queries gets a column, after those that every run has."""
        super().__init__(path)
        self._queries = queries
        self.add_row([*(name for name, _ in _cells(Second(0, 0))), "time", *queries])

    def add_seconds(self, seconds: Iterable[Second], unix_start_s: float) -> None:
        """`unix_start_s` is the wall clock's time at which their window's second 0 began."""
        for second in seconds:
            time = utc_time(unix_start_s + second.second)
            counts = (second.counts.get(name, 0) for name in self._queries)
            self.add_row([*(cell for _, cell in _cells(second)), time, *counts])
        self.flush()


def read_seconds(
    lines: Iterable[bytes], file_name: str, types: Collection[str]
) -> Iterator[Second]:
    """Reads the rows by column name, passing over unknown columns."""
    rows = csv.DictReader(line.decode(errors="replace") for line in whole_lines(lines))
    try:
        for row in rows:
            known = {name: row[name] or None for name in _FIELDS if name in row}
            counts = {kind: row[kind] for kind in types}
            yield msgspec.convert({**known, "counts": counts}, Second, strict=False)
    except (csv.Error, KeyError, msgspec.ValidationError) as error:
        raise Refusal(f"Line {rows.line_num} of {file_name} is damaged.") from error
