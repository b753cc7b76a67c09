"""Generates one unit into the store."""

import time
from collections.abc import Callable, Iterator

from shared.base.clock import monotonic
from shared.object_store import open_store
from shared.protocol.generation import GenerationTask, GenerationUnit, Subject, UnitResult
from shared.protocol.tasks import Advance
from shared.world.scale import World
from worker.generate.cells import Rows
from worker.generate.company_rows import company_rows
from worker.generate.customer_rows import customer_rows
from worker.generate.encoder import Encoder
from worker.generate.history_rows import market_history_rows, news_rows
from worker.generate.objects import RollingObjects
from worker.generate.reference_rows import reference_rows
from worker.generate.trade_rows import trade_rows

_SOURCES: dict[Subject, Callable[[World, range], Iterator[Rows]]] = {
    Subject.TRADING: trade_rows,
    Subject.NEWS: news_rows,
    Subject.MARKET_HISTORY: market_history_rows,
    Subject.CUSTOMERS: customer_rows,
    Subject.COMPANIES: company_rows,
    Subject.REFERENCE: reference_rows,
}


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
