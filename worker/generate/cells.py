"""Rows on their way to CSV: a matrix of 64-bit cells, with a pool of text beside it.

A cell holds a whole number; a decimal times its scale; a day or a time in milliseconds, from 1970;
a code's bytes, the first lowest; or the numbers of up to two texts, which are joined.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from shared.db.digest import escape
from shared.world.catalog import TABLES
from shared.world.schema import Kind, Table

Integers = NDArray[np.int64]
NULL = -(2**63)
WORD_BYTES = 8


class Texts:
    """Escaped texts, end to end. They are numbered from 1, since 0 is the empty text."""

    def __init__(self, texts: Iterable[str | bytes] = ()) -> None:
        escaped = [escape(text.encode() if isinstance(text, str) else text) for text in texts]
        lengths = [0, 0, *map(len, escaped)]
        self.longest = max(lengths)
        self.bounds: Integers = np.cumsum(lengths, dtype=np.int64)
        # Texts are copied a word at a time, so the last one is read a little past its end.
        self.pool = np.frombuffer(b"".join([*escaped, bytes(WORD_BYTES)]), np.uint8)


NO_TEXTS = Texts()


@frozen(eq=False)
class Rows:
    table: Table
    cells: Integers  # By column, then by row.
    texts: Texts

    def where(self, wanted: NDArray[np.bool_]) -> "Rows":
        return Rows(self.table, self.cells.take(np.flatnonzero(wanted), axis=1), self.texts)


def code(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def joined(first_texts: Integers, second_texts: Integers) -> Integers:
    return first_texts | second_texts << 32


def from_columns(table_name: str, texts: Texts = NO_TEXTS, /, **columns: Any) -> Rows:
    """Each column is an array of cells or a single cell; their shapes must broadcast."""
    table = TABLES[table_name]
    assert columns.keys() == table.columns.keys(), table_name
    shape = np.broadcast_shapes(*map(np.shape, columns.values()))
    cells = np.empty((len(columns), *shape), np.int64)
    for position, name in enumerate(table.columns):
        cells[position] = columns[name]
    return Rows(table, cells.reshape(len(columns), -1), texts)


def from_values(table: Table, rows: Sequence[Sequence[Any]]) -> Rows:
    """Codes and texts are given as they read, NULL as None, and all else as its cell."""
    texts: dict[str | bytes, int] = {}
    cells = []
    for column, values in zip(table.columns.values(), zip(*rows, strict=True), strict=True):
        if column.kind is Kind.CODE:
            cells.append([NULL if v is None else code(v) for v in values])
        elif column.kind in (Kind.TEXT, Kind.BLOB):
            cells.append(
                [NULL if v is None else texts.setdefault(v, len(texts) + 1) for v in values]
            )
        else:
            cells.append([NULL if v is None else v for v in values])
    return Rows(table, np.array(cells, np.int64), Texts(texts))


def from_rows(table_name: str, rows: Iterable[Sequence[Any]]) -> Rows:
    return from_values(TABLES[table_name], list(rows))
