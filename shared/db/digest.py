"""A table's digest: the sum of its rows' hashes, in plain Python and in SQL.

Order does not matter, duplicates do, and the totals of parts add up to that of the whole.
"""

import json
import struct
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from attrs import frozen

from shared.base.dialect import ServerKind, quote_name
from shared.world.catalog import HASH_COLUMN, LOADED_WATERMARK, WATERMARK_COLUMN
from shared.world.key_ranges import KeyRange
from shared.world.schema import Column, Kind, Table

ALGORITHM = "tipoc-csv-sha256-sum-v1"
_NULL = b"\\N"
# The backslash comes first, or it would escape the escapes.
_ESCAPES = ((b"\\", b"\\\\"), (b'"', b'\\"'), (b"\n", b"\\n"), (b"\r", b"\\r"))
_LIMBS = 4
# Ahead of 32 little-endian bytes, it makes them MariaDB's dynamic columns 0 to 3, each unsigned.
_DYNAMIC_COLUMNS = struct.pack("<BH", 1, _LIMBS) + b"".join(
    struct.pack("<HH", limb, 8 * limb << 3 | 1) for limb in range(_LIMBS)
)


@frozen
class Digest:
    count: int = 0
    total_hex: str = "0" * 64  # As text, since JSON readers cut long numbers short.

    @classmethod
    def of(cls, count: int, total: int) -> "Digest":
        return cls(count, f"{total % 2**256:064x}")

    @property
    def total(self) -> int:
        return int(self.total_hex, 16)

    @property
    def hex(self) -> str:
        return sha256(json.dumps([ALGORITHM, self.count, self.total]).encode()).hexdigest()

    def __add__(self, other: "Digest") -> "Digest":
        return Digest.of(self.count + other.count, self.total + other.total)


def escape(text: bytes) -> bytes:
    for plain, escaped in _ESCAPES:
        text = text.replace(plain, escaped)
    return text


def _field(column: Column, value: Any) -> bytes:
    if value is None:
        return _NULL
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


def _bytes_sql(value: bytes) -> str:
    """A literal that means the same in every sql_mode and character set."""
    return f"X'{value.hex()}'"


def _field_sql(name: str, column: Column) -> str:
    value = quote_name(name)
    if column.kind in (Kind.TEXT, Kind.BLOB):
        value = f"CAST({value} AS BINARY)"
        for plain, escaped in _ESCAPES:
            value = f"REPLACE({value}, {_bytes_sql(plain)}, {_bytes_sql(escaped)})"
    if column.kind in (Kind.CODE, Kind.TEXT, Kind.BLOB):
        value = f"CONCAT('\"', {value}, '\"')"
    return f"IFNULL(CONCAT({value}), {_bytes_sql(_NULL)})" if column.nullable else value


def row_hash_sql(table: Table) -> str:
    """A row's hash, as 64 hex digits."""
    fields = ", ".join(_field_sql(name, column) for name, column in table.columns.items())
    return f"SHA2(CONCAT_WS({_bytes_sql(b',')}, {fields}), 256)"


def _summable_sql(hash_sql: str, is_hex: bool, kind: ServerKind) -> tuple[str, int]:
    """A hash in the form that this server adds up fastest, and that form's length."""
    if kind is not ServerKind.MARIADB:
        return hash_sql if is_hex else f"HEX({hash_sql})", 64
    raw = f"UNHEX({hash_sql})" if is_hex else hash_sql
    return f"CONCAT({_bytes_sql(_DYNAMIC_COLUMNS)}, REVERSE({raw}))", len(_DYNAMIC_COLUMNS) + 32


def _sums_sql(summable: str, kind: ServerKind) -> str:
    """Of each 64-bit limb, the highest first. CONV goes by way of decimal text, which is slow."""
    if kind is ServerKind.MARIADB:
        limbs = [f"COLUMN_GET({summable}, {n} AS UNSIGNED INTEGER)" for n in range(_LIMBS)][::-1]
    else:
        digits = (f"SUBSTRING({summable}, {1 + 16 * n}, 16)" for n in range(_LIMBS))
        limbs = [f"CAST(CONV({each}, 16, 10) AS UNSIGNED)" for each in digits]
    return ", ".join(f"SUM({limb})" for limb in limbs)


def digest_sql(table: Table, key_range: KeyRange, kind: ServerKind) -> str:
    """Hashes the business columns in the server. Its one row goes to `digest_from_sql`."""
    summable, length = _summable_sql(row_hash_sql(table), True, kind)
    # The LIMIT stops the server from merging the two queries and hashing once for each limb.
    return (
        f"SELECT COUNT(*), {_sums_sql('h', kind)} "
        f"FROM (SELECT CAST({summable} AS BINARY({length})) AS h "
        f"FROM {quote_name(table.name)} WHERE {key_range.condition_sql(table)} "
        f"LIMIT {2**63 - 1}) AS hashed"
    )


def stored_digest_sql(table: Table, key_range: KeyRange, kind: ServerKind) -> str:
    """Adds up layout 2's stored hashes. Its last column counts rows whose watermark has moved."""
    summable, _ = _summable_sql(quote_name(HASH_COLUMN), False, kind)
    moved = f"COUNT(NULLIF({quote_name(WATERMARK_COLUMN)}, TIMESTAMP '{LOADED_WATERMARK}'))"
    return (
        f"SELECT COUNT(*), {_sums_sql(summable, kind)}, {moved} FROM {quote_name(table.name)} "
        f"WHERE {key_range.condition_sql(table)}"
    )


def digest_from_sql(row: Sequence[Any]) -> Digest:
    total = 0
    for limb in row[1 : 1 + _LIMBS]:
        total = (total << 64) + int(limb or 0)
    return Digest.of(int(row[0]), total)
