"""The postgresql_copy executor: each object streams from the store into a COPY of its own."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from coordinator.engines.postgresql.contact import own
from coordinator.engines.streamed_import import (
    StreamedImporter,
    by_object,
    cut_at_lines,
    require_all_rows,
)
from coordinator.scenario.model import COPY
from coordinator.targets.loading import Imported, TableSource
from shared.base.errors import Failure
from shared.db.dialects.postgresql.copy_format import copy_sql, for_copy
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.object_store import open_store
from shared.protocol.leases import Advance
from shared.world.catalog import TABLES

_PIECE_BYTES = 2**18  # libpq moves all that is unsent after each write, so little is held back.


class CopyImporter(StreamedImporter):
    executor = COPY

    def import_tables(
        self, sources: Sequence[TableSource], advance: Advance, imported: Imported
    ) -> None:
        empty = self._empty_ones(sources, advance, imported)
        parts = (part for source in empty for part in by_object(source))
        self._load_parts(empty, parts, partial(_copy, advance), imported)

    def _must_be_emptied(self, connection: Connection, table: str, rows: int) -> bool:
        """A COPY that was cut short leaves no rows, but it does leave their pages."""
        return bool(rows or query(connection, "SELECT pg_relation_size(%s)", [table])[0][0])


def _copy(advance: Advance, connection: Connection, part: TableSource) -> int:
    [stored], table = part.objects, TABLES[part.table]

    def pieces() -> Iterator[bytes]:
        for piece in cut_at_lines(chunks, _PIECE_BYTES):
            yield for_copy(table, piece)
            advance(len(piece))

    with closing(open_store(part.store).read(stored.key)) as chunks:
        try:
            rows = own(connection).copy_in(copy_sql(table), pieces())
        except DbError as error:
            raise Failure(
                f"COPY into table {part.table} failed in the server, in "
                f"{part.store.uri_of(stored.key)}: {error.numbered}. "
                "Correct the cause, then run the stage again."
            ) from error
    require_all_rows(part, rows)
    return rows
