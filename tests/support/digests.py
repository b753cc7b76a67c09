"""A table's CSV and digest in plain Python, to which the kernels and each dialect are held."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from shared.db.digest import NULL, Digest, escape
from shared.world.schema import Column, Kind, Table


def _field(column: Column, value: Any) -> bytes:
    if value is None:
        return NULL
    match column.kind:
        case Kind.INTEGER:
            return b"%d" % value
        case Kind.DECIMAL:
            return f"{value:.{column.scale}f}".encode()
        case Kind.DATE:
            return str(value).encode()
        case Kind.DATETIME:
            return str(value.isoformat(" ", "milliseconds")).encode()
        case _:
            return b'"%s"' % escape(value if isinstance(value, bytes) else value.encode())


def csv_line(table: Table, row: Sequence[Any]) -> bytes:
    """A row's canonical bytes, from its business columns as mysqlclient returns them."""
    fields = zip(table.columns.values(), row, strict=True)
    return b",".join(_field(column, value) for column, value in fields)


def row_hash(line: bytes) -> int:
    return int.from_bytes(sha256(line).digest(), "big")


def digest_of_lines(lines: Iterable[bytes]) -> Digest:
    count = total = 0
    for line in lines:
        count, total = count + 1, total + row_hash(line)
    return Digest.of(count, total)
