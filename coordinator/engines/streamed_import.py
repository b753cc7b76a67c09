"""What the executors share that stream objects from the store into parallel sessions."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

from attrs import evolve

from coordinator.evidence.load import ImportReceipt
from coordinator.targets.database_lock import enlist
from coordinator.targets.loading import Imported, Importer, TableSource
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.db.queries import Connection, query
from shared.protocol.leases import Advance

_BYTES_AS_DEAR_AS_A_ROW = 100


class StreamedImporter(Importer):
    executor: str

    def __init__(self, target: Target, threads: int) -> None:
        self._target, self._threads = target, threads

    @abstractmethod
    def _must_be_emptied(self, connection: Connection, table: str, rows: int) -> bool:
        """Of a table that is not whole."""

    def _empty_ones(
        self, sources: Sequence[TableSource], advance: Advance, imported: Imported
    ) -> list[TableSource]:
        whole = self._target.parallel(self._keep_or_empty, sources, self._threads)
        for source in compress(sources, whole):
            advance(source.bytes)
            imported(source, ImportReceipt(self.executor, source.rows, adopted=True))
        return [source for source, is_whole in zip(sources, whole, strict=True) if not is_whole]

    def _keep_or_empty(self, connection: Connection, source: TableSource) -> bool:
        """True if an earlier prepare loaded the whole table but died before it could say so."""
        enlist(connection, self._target)
        table = self._target.dialect.quote(source.table)
        [(count,)] = query(connection, f"SELECT COUNT(*) FROM {table}")
        if count != source.rows and self._must_be_emptied(connection, source.table, count):
            query(connection, f"TRUNCATE TABLE {table}")
        return bool(count == source.rows)

    def _load_parts(
        self,
        sources: Sequence[TableSource],
        parts: Iterable[TableSource],
        load: Callable[[Connection, TableSource], int],
        imported: Imported,
        **options: Any,
    ) -> list[TableSource]:
        """`load` returns the rows that the server took. Returns the tables that are not whole."""
        rows_left = {source.table: source.rows for source in sources}
        by_table = {source.table: source for source in sources}

        def enlisted(connection: Connection, part: TableSource) -> int:
            enlist(connection, self._target)
            return load(connection, part)

        def loaded(part: TableSource, rows: int) -> None:
            rows_left[part.table] -= rows
            if not rows_left[part.table]:
                source = by_table.pop(part.table)
                imported(source, ImportReceipt(self.executor, source.rows))

        # The longest loads go first, so that no session is left working alone at the end.
        in_order = sorted(parts, key=load_cost, reverse=True)
        self._target.parallel(
            enlisted, in_order, self._threads, loaded, reconnect=True, bulk=True, **options
        )
        return list(by_table.values())


def by_object(source: TableSource) -> list[TableSource]:
    return [evolve(source, objects=(each,)) for each in source.objects]


def load_cost(source: TableSource) -> int:
    return source.rows * _BYTES_AS_DEAR_AS_A_ROW + source.bytes


def require_all_rows(part: TableSource, rows: int) -> None:
    [stored] = part.objects
    if rows != stored.rows:
        raise Failure(
            f"Table {part.table} took {rows:,} rows from {part.store.uri_of(stored.key)}, "
            f"whose receipt says {stored.rows:,}. The object has changed since it was checked."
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
