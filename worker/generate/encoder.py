"""Turns rows into chunks of CSV, each with the digest of its lines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shared.db.digest import Digest
from shared.world.catalog import HASH_FIELD_BYTES, HASHED_LAYOUT
from shared.world.schema import Kind
from worker.generate.cells import Integers, Rows
from worker.generate.csv_kernel import write_lines
from worker.generate.hashing import hash_lines, total_of, write_hash_fields

_CHUNK_BYTES = 2**18  # Stays in the processor's cache from writing to hashing to storing.
_WIDEST_FIELD = 32  # Apart from text.
_OVERRUN = 128  # How far the kernels may read or write beyond the last line.


class Chunk(NamedTuple):
    data: memoryview  # Good until the next chunk is made.
    line_ends: Integers
    digest: Digest


class Encoder:
    def __init__(self, layout: int) -> None:
        self._gap = HASH_FIELD_BYTES if layout == HASHED_LAYOUT else 0
        self._buffer = np.empty(0, np.uint8)
        self._line_ends = np.empty(_CHUNK_BYTES // 16, np.int64)

    def chunks(self, rows: Rows) -> Iterator[Chunk]:
        columns = rows.table.columns.values()
        kinds = np.array([column.kind for column in columns], np.int64)
        scales = np.array([column.scale for column in columns], np.int64)
        text_bytes = 2 * rows.texts.longest * sum(column.kind >= Kind.TEXT for column in columns)
        needed = _CHUNK_BYTES + _WIDEST_FIELD * len(columns) + text_bytes + self._gap + _OVERRUN
        if len(self._buffer) < needed:
            self._buffer = np.empty(needed, np.uint8)
        done = 0
        while done < rows.cells.shape[1]:
            count = write_lines(
                rows.cells,
                done,
                kinds,
                scales,
                rows.texts.pool.ctypes.data,
                rows.texts.bounds,
                self._gap,
                self._buffer.ctypes.data,
                _CHUNK_BYTES,
                self._line_ends,
            )
            line_ends = self._line_ends[:count]
            hashes = hash_lines(self._buffer, line_ends, self._gap)
            if self._gap:
                write_hash_fields(hashes, self._buffer, line_ends, self._gap)
            digest = Digest.of(count, total_of(hashes))
            yield Chunk(self._buffer.data[: line_ends[-1]], line_ends, digest)
            done += count
