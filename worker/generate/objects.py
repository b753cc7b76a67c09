"""One table's share of a unit, written as objects that roll at a row boundary."""

from attrs import evolve

from shared.db.digest import Digest
from shared.object_store import ObjectReceipt, ObjectWriter, Store
from shared.protocol.generation import GenerationTask, TableResult, object_key
from worker.generate.encoder import Chunk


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
