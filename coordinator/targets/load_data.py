"""The mysql_load_data executor: objects stream from the store into parallel LOAD DATA LOCAL."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import MySQLdb
from MySQLdb.connections import Connection

from coordinator.evidence.load import ImportReceipt
from coordinator.scenario.model import LOAD_DATA
from coordinator.targets.importer import Imported, TableSource
from coordinator.targets.load_sessions import enlist
from coordinator.targets.target import Target
from shared.base.dialect import quote_name
from shared.base.errors import Failure
from shared.base.redaction import redact
from shared.db.connections import error_number
from shared.db.queries import query
from shared.object_store import open_store
from shared.protocol.tasks import Advance
from shared.protocol.verification import SourceObject
from shared.world.catalog import CSV_DIALECT_SQL, TABLES, csv_columns_sql

# One statement and one transaction. Small, so that a rollback is quick and no limit is met.
PIECE_BYTES = 4 * 2**20
_BYTES_AS_DEAR_AS_A_ROW = 400
_LOCAL_INFILE_OFF = {1148, 3948, 4166}

_Load = tuple[TableSource, SourceObject]


class LoadDataImporter:
    def __init__(self, target: Target, layout: int, threads: int) -> None:
        self._target, self._layout, self._threads = target, layout, threads

    def import_tables(
        self, sources: Sequence[TableSource], advance: Advance, imported: Imported
    ) -> None:
        loads: list[_Load] = []
        whole = self._target.parallel(self._keep_or_empty, sources, self._threads)
        for source, is_whole in zip(sources, whole, strict=True):
            if is_whole:
                advance(source.bytes)
                imported(source, ImportReceipt(LOAD_DATA, source.rows, adopted=True))
            else:
                loads += [(source, each) for each in source.objects]
        # The longest loads go first, so that no session is left working alone at the end.
        loads.sort(key=lambda load: -(load[1].rows * _BYTES_AS_DEAR_AS_A_ROW + load[1].bytes))
        objects_left = Counter(source.table for source, _ in loads)
        rows: Counter[str] = Counter()

        def loaded(load: _Load, count: int) -> None:
            source = load[0]
            rows[source.table] += count
            objects_left[source.table] -= 1
            if not objects_left[source.table]:
                imported(source, ImportReceipt(LOAD_DATA, rows[source.table]))

        self._target.parallel(
            lambda connection, load: self._load(connection, *load, advance),
            loads,
            self._threads,
            loaded,
            bulk=True,
            local_infile=True,
        )

    def _keep_or_empty(self, connection: Connection, source: TableSource) -> bool:
        """True if an earlier prepare loaded the whole table but died before it could say so."""
        enlist(connection, self._target)
        table = quote_name(source.table)
        [(count,)] = query(connection, f"SELECT COUNT(*) FROM {table}")
        if count not in (0, source.rows):
            query(connection, f"TRUNCATE TABLE {table}")
        return bool(count == source.rows)

    def _load(
        self, connection: Connection, source: TableSource, stored: SourceObject, advance: Advance
    ) -> int:
        enlist(connection, self._target)
        rows = 0
        with closing(open_store(source.store).read(stored.key)) as chunks:
            for piece in cut_at_lines(chunks, PIECE_BYTES):
                try:
                    rows += self._load_piece(connection, source.table, piece)
                except (MySQLdb.Error, _Unfaithful) as error:
                    raise Failure(_explain(error, source, stored, rows)) from error
                advance(len(piece))
        if rows != stored.rows:
            raise Failure(
                f"Table {source.table} took {rows:,} rows from {source.store.uri_of(stored.key)}, "
                f"whose receipt says {stored.rows:,}. The object has changed since it was checked."
            )
        return rows

    def _load_piece(self, connection: Connection, table: str, piece: bytes) -> int:
        """LOCAL turns errors into warnings, so only a piece without any is committed."""
        columns = csv_columns_sql(TABLES[table], self._layout)
        into = f"INTO TABLE {quote_name(table)} {CSV_DIALECT_SQL} {columns}"
        connection.begin()
        with _served(piece) as path:
            connection.query(f"LOAD DATA LOCAL INFILE '{path}' {into}")
        rows, lines = int(connection.affected_rows()), piece.count(b"\n")
        if count := connection.warning_count():
            warnings = [text for *_, text in query(connection, "SHOW WARNINGS")[:3]]
            raise _Unfaithful(f"warnings ({count:,}): {'; '.join(warnings)}")
        if rows != lines:
            raise _Unfaithful(f"{lines:,} lines became {rows:,} rows")
        connection.commit()
        return rows


class _Unfaithful(Exception):
    """The server took a piece, but not as it was written."""


def _explain(error: Exception, source: TableSource, stored: SourceObject, rows: int) -> str:
    cure = "Correct the cause, then run the stage again."
    if isinstance(error, MySQLdb.Error) and error_number(error) in _LOCAL_INFILE_OFF:
        cure = "Run SET GLOBAL local_infile = ON in the server, then run the stage again."
    return (
        f"LOAD DATA into table {source.table} failed in the server, after row {rows:,} of "
        f"{source.store.uri_of(stored.key)}: {redact(str(error))}. {cure}"
    )


def cut_at_lines(chunks: Iterable[bytes], least_bytes: int) -> Iterator[bytes]:
    """The same bytes, in pieces that end with a line."""
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size >= least_bytes and (end := chunk.rfind(b"\n") + 1):
            yield b"".join([*held, chunk[:end]])
            held, size = [chunk[end:]], len(chunk) - end
        else:
            held.append(chunk)
    if size:
        yield b"".join(held)


@contextmanager
def _served(data: bytes) -> Iterator[str]:
    """A path from which the client library can read `data`, without it touching a disk."""
    reading, writing = os.pipe()

    def pour() -> None:
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.write(data)

    writer = threading.Thread(target=pour, name="pour")
    writer.start()
    try:
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)  # Frees the writer if the statement was refused.
        writer.join()
