"""Generates one unit into the store."""

import time
from collections.abc import Callable, Iterator

from attrs import evolve

from shared.base.clock import monotonic
from shared.db.digest import Digest
from shared.object_store import ObjectReceipt, ObjectWriter, Store, open_store
from shared.protocol.generation import (
    GenerationTask,
    GenerationUnit,
    Subject,
    TableResult,
    UnitResult,
    object_key,
)
from shared.protocol.leases import Advance
from shared.world.scale import World
from worker.generate.cells import Rows
from worker.generate.encoder import Chunk, Encoder
from worker.generate.rows.companies import company_rows
from worker.generate.rows.customers import customer_rows
from worker.generate.rows.history import market_history_rows, news_rows
from worker.generate.rows.reference import reference_rows
from worker.generate.rows.trades import trade_rows

_SOURCES: dict[Subject, Callable[[World, range], Iterator[Rows]]] = {
    Subject.TRADING: trade_rows,
    Subject.NEWS: news_rows,
    Subject.MARKET_HISTORY: market_history_rows,
    Subject.CUSTOMERS: customer_rows,
    Subject.COMPANIES: company_rows,
    Subject.REFERENCE: reference_rows,
}


class RollingObjects:
    def __init__(self, store: Store, task: GenerationTask, table: str) -> None:
        self._store, self._task, self._table = store, task, table
        self._digest = Digest()
        self._receipts: list[ObjectReceipt] = []
        self._writer: ObjectWriter | None = None
        self._bytes = self._rows = 0

    def write(self, chunk: Chunk) -> None:
        """An object ends with the row that brings it to the target size."""
        self._digest += chunk.digest
        target = self._task.object_target_bytes
        start, line_ends = 0, chunk.line_ends
        while len(line_ends):
            if self._writer is None:
                key = object_key(self._table, self._task.unit.number, len(self._receipts))
                self._writer = self._store.create(key, target)
            room = min(target - self._bytes, len(chunk.data))
            rows = min(int(line_ends.searchsorted(start + room)) + 1, len(line_ends))
            stop = int(line_ends[rows - 1])
            self._writer.write(chunk.data[start:stop])
            self._bytes += stop - start
            self._rows += rows
            if self._bytes >= target:
                self._roll()
            start, line_ends = stop, line_ends[rows:]

    def _roll(self) -> None:
        if self._writer is not None:
            self._receipts.append(evolve(self._writer.finish(), rows=self._rows))
            self._writer, self._bytes, self._rows = None, 0, 0

    def finish(self) -> TableResult:
        self._roll()
        return TableResult(self._digest, tuple(self._receipts))

    def abort(self) -> None:
        if self._writer is not None:
            self._writer.abort()


def rows_of(world: World, unit: GenerationUnit) -> Iterator[Rows]:
    return _SOURCES[unit.subject](world, range(unit.first, unit.stop))


def generate(task: GenerationTask, advance: Advance) -> UnitResult:
    started_s, started_cpu_s = monotonic(), time.process_time()
    store, encoder = open_store(task.store), Encoder(task.layout)
    objects: dict[str, RollingObjects] = {}
    tables = {}
    try:
        for rows in rows_of(task.world, task.unit):
            advance(0)
            for chunk in encoder.chunks(rows):
                if rows.table.name not in objects:
                    objects[rows.table.name] = RollingObjects(store, task, rows.table.name)
                objects[rows.table.name].write(chunk)
                advance(len(chunk.data))
        for name, rolling in objects.items():
            tables[name] = rolling.finish()
            advance(0)
    finally:
        for rolling in objects.values():
            rolling.abort()
    wall_s, cpu_s = monotonic() - started_s, time.process_time() - started_cpu_s
    return UnitResult(task.unit.number, tables, wall_s, cpu_s)
