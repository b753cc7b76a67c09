"""The mysql_load_data executor: objects stream from the store into parallel LOAD DATA LOCAL."""

import logging
import math
import os
import threading
from collections.abc import Container, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from coordinator.engines.streamed_import import (
    StreamedImporter,
    by_object,
    cut_at_lines,
    load_cost,
    require_all_rows,
)
from coordinator.scenario.model import LOAD_DATA
from coordinator.targets.loading import Imported, TableSource
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.host import usable_cores
from shared.base.redaction import redact
from shared.db.dialects.mysql.client import MysqlConnection, as_db_errors
from shared.db.dialects.mysql.ddl import CSV_DIALECT_SQL, csv_columns_sql, quote_name
from shared.db.dialects.mysql.faults import COMMIT_HOOK_ERROR
from shared.db.errors import DbError, Fault, tolerating
from shared.db.queries import Connection, query
from shared.object_store import StoreError, open_store
from shared.protocol.generation import SourceObject
from shared.protocol.leases import Advance
from shared.world.catalog import TABLES

# One statement and one transaction. Small, so that a rollback is quick and few limits are met.
PIECE_BYTES = 4 * 2**20
_LOCAL_INFILE_OFF = {1148, 3948, 4166}
_MEMBER_STATE = """SELECT member_state FROM performance_schema.replication_group_members
    WHERE member_id = @@server_uuid"""
_log = logging.getLogger(__name__)
BULK_SESSION_SQL = "SET SESSION unique_checks = 0, foreign_key_checks = 0"
LARGEST_BYTES = 2**30  # The server sorts the table in its temporary folder.
_SPEED_UP = 1.4
_SAFE_SHARE = 0.75  # Of a size that was refused. A piece nearer to it is not worth trying.


class LoadDataImporter(StreamedImporter):
    executor = LOAD_DATA

    def __init__(self, target: Target, layout: int, threads: int, may_bulk: bool = False) -> None:
        super().__init__(target, threads)
        self._layout, self.may_bulk = layout, may_bulk
        self._too_many_bytes = math.inf  # The smallest piece that the server found too large.

    def import_tables(
        self, sources: Sequence[TableSource], advance: Advance, imported: Imported
    ) -> None:
        empty = self._empty_ones(sources, advance, imported)
        bulk = bulk_tables(self._target, empty if self.may_bulk else [], self._threads, PIECE_BYTES)
        if declined := self._load_all(empty, bulk, advance, imported):
            self._load_all(self._empty_ones(declined, advance, imported), (), advance, imported)

    def _load_all(
        self,
        sources: Sequence[TableSource],
        bulk: Container[str],
        advance: Advance,
        imported: Imported,
    ) -> list[TableSource]:
        """Returns the tables whose bulk insert came to nothing."""
        parts = (x for each in sources for x in ([each] if each.table in bulk else by_object(each)))

        def load(connection: Connection, part: TableSource) -> int:
            method = self._load_in_bulk if part.table in bulk else self._load_in_pieces
            return method(connection, part, advance)

        return self._load_parts(sources, parts, load, imported, local_infile=True)

    def _must_be_emptied(self, connection: Connection, table: str, rows: int) -> bool:
        return bool(rows)

    def _load_in_bulk(self, connection: Connection, source: TableSource, advance: Advance) -> int:
        """All rows or none. Where it fails, a load in pieces does the work or names the fault."""
        sent = 0

        def chunks() -> Generator[bytes, None, None]:
            nonlocal sent
            store = open_store(source.store)
            with suppress(StoreError):  # The rows then fall short.
                for stored in source.objects:
                    for chunk in store.read(stored.key):
                        yield chunk
                        sent += len(chunk)
                        advance(len(chunk))

        try:
            query(connection, BULK_SESSION_SQL)
            with closing(chunks()) as data:
                return self._load(connection, source.table, data, source.rows)
        except (DbError, _Unfaithful) as error:
            _log.info("Table %s will be loaded in pieces: %s", source.table, redact(str(error)))
            with suppress(DbError):  # Or the pieces would wait for its locks.
                query(connection, "ROLLBACK")
            advance(-sent)
            return 0

    def _load_in_pieces(self, connection: Connection, source: TableSource, advance: Advance) -> int:
        [stored], rows = source.objects, 0
        with closing(open_store(source.store).read(stored.key)) as chunks:
            for piece in cut_at_lines(chunks, PIECE_BYTES):
                try:
                    rows += self._load_piece(connection, source.table, piece)
                except (DbError, _Unfaithful) as error:
                    raise Failure(_explain(error, source, stored, rows)) from error
                advance(len(piece))
        require_all_rows(source, rows)
        return rows

    def _load_piece(self, connection: Connection, table: str, piece: bytes) -> int:
        """In halves, if a cluster limits the size of a transaction."""
        last_line_at = piece.rfind(b"\n", 0, -1) + 1
        if not last_line_at or len(piece) < self._too_many_bytes * _SAFE_SHARE:
            try:
                return self._load(connection, table, [piece], piece.count(b"\n"))
            except DbError as error:
                if not (last_line_at and self._is_too_large(connection, error)):
                    raise
            query(connection, "ROLLBACK")
            self._too_many_bytes = min(self._too_many_bytes, len(piece))
        cut = min(piece.find(b"\n", len(piece) // 2) + 1 or last_line_at, last_line_at)
        return sum(self._load_piece(connection, table, x) for x in (piece[:cut], piece[cut:]))

    def _is_too_large(self, connection: Connection, error: DbError) -> bool:
        """A member that is leaving its group gives the same error as one whose limit was met."""
        if error.number != COMMIT_HOOK_ERROR:
            return error.fault is Fault.TOO_LARGE
        with tolerating(Fault.DENIED, Fault.NO_TABLE):
            if query(connection, _MEMBER_STATE) != [("ONLINE",)]:
                return False
        # If it is leaving unseen, it refuses ever smaller pieces, and at last a single row.
        return not self._target.dialect.is_read_only(connection)

    def _load(self, connection: Connection, table: str, data: Iterable[bytes], lines: int) -> int:
        """LOCAL turns errors into warnings, so only a statement without any is committed."""
        columns = csv_columns_sql(TABLES[table], self._layout)
        into = f"INTO TABLE {quote_name(table)} {CSV_DIALECT_SQL} {columns}"
        assert isinstance(connection, MysqlConnection)
        query(connection, "BEGIN")
        with _served(data) as path, as_db_errors():
            connection.query(f"LOAD DATA LOCAL INFILE '{path}' {into}")
        rows = int(connection.affected_rows())
        if count := connection.warning_count():
            warnings = [text for *_, text in query(connection, "SHOW WARNINGS")[:3]]
            raise _Unfaithful(f"warnings ({count:,}): {'; '.join(warnings)}")
        if rows != lines:
            raise _Unfaithful(f"{lines:,} lines became {rows:,} rows")
        query(connection, "COMMIT")
        return rows


class _Unfaithful(Exception):
    """The server took the rows, but not as they were written."""


def _explain(error: Exception, source: TableSource, stored: SourceObject, rows: int) -> str:
    cure = "Correct the cause, then run the stage again."
    if isinstance(error, DbError) and error.number in _LOCAL_INFILE_OFF:
        cure = "Run SET GLOBAL local_infile = ON in the server, then run the stage again."
    elif isinstance(error, DbError) and error.number == COMMIT_HOOK_ERROR:
        cure = (
            "The member has left its group, or group_replication_transaction_size_limit is too "
            "low for one row. Its error log says which. Mend that, then run the stage again."
        )
    return (
        f"LOAD DATA into table {source.table} failed in the server, after row {rows:,} of "
        f"{source.store.uri_of(stored.key)}: {redact(str(error))}. {cure}"
    )


@contextmanager
def _served(data: Iterable[bytes]) -> Iterator[str]:
    """A path from which the client library can read `data`, without it touching a disk."""
    reading, writing = os.pipe()

    def pour() -> None:
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.writelines(data)

    writer = threading.Thread(target=pour, name="pour")
    writer.start()
    try:
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)  # Frees the writer if the statement was refused.
        writer.join()


def bulk_tables(
    target: Target, sources: Sequence[TableSource], threads: int, least_bytes: int
) -> set[str]:
    """MariaDB's bulk insert is one statement into an empty table, with no undo log.

    It has one session, so a table that would outlast all the others is left out.
    """
    fitting = [each for each in sources if least_bytes < each.bytes <= LARGEST_BYTES]
    if not fitting:
        return set()
    at_once = min(threads, usable_cores()) if target.runs_here() else threads
    longest = _SPEED_UP * sum(map(load_cost, sources)) / at_once
    return {each.table for each in fitting if load_cost(each) <= longest}
