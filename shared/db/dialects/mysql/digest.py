"""A row's hash in SQL, and two ways to add such hashes up."""

import struct

from shared.db.dialects.mysql.ddl import quote_name
from shared.db.digest import ESCAPES, LIMBS, NULL
from shared.world.schema import Column, Kind, Table

# Ahead of 32 little-endian bytes, it makes them MariaDB's dynamic columns 0 to 3, each unsigned.
_DYNAMIC_COLUMNS = struct.pack("<BH", 1, LIMBS) + b"".join(
    struct.pack("<HH", limb, 8 * limb << 3 | 1) for limb in range(LIMBS)
)


def _bytes_sql(value: bytes) -> str:
    """A literal that means the same in every sql_mode and character set."""
    return f"X'{value.hex()}'"


def _field_sql(name: str, column: Column) -> str:
    value = quote_name(name)
    if column.kind in (Kind.TEXT, Kind.BLOB):
        value = f"CAST({value} AS BINARY)"
        for plain, escaped in ESCAPES:
            value = f"REPLACE({value}, {_bytes_sql(plain)}, {_bytes_sql(escaped)})"
    if column.kind in (Kind.CODE, Kind.TEXT, Kind.BLOB):
        value = f"CONCAT('\"', {value}, '\"')"
    return f"IFNULL(CONCAT({value}), {_bytes_sql(NULL)})" if column.nullable else value


def row_hash_sql(table: Table) -> str:
    """A row's hash, as 64 hex digits."""
    fields = ", ".join(_field_sql(name, column) for name, column in table.columns.items())
    return f"SHA2(CONCAT_WS({_bytes_sql(b',')}, {fields}), 256)"


class HexSums:
    """Each limb is cut from hex digits. CONV goes by way of decimal text, which is slow."""

    length = 64

    def summable(self, hash_sql: str, is_hex: bool) -> str:
        return hash_sql if is_hex else f"HEX({hash_sql})"

    def limb(self, summable: str, number: int) -> str:
        return f"CAST(CONV(SUBSTRING({summable}, {1 + 16 * number}, 16), 16, 10) AS UNSIGNED)"

    def sums(self, summable: str) -> str:
        """The sum of each 64-bit limb, the highest first."""
        return ", ".join(f"SUM({self.limb(summable, number)})" for number in range(LIMBS))


class DynamicColumnSums(HexSums):
    """MariaDB reads the limbs straight from the hash's bytes."""

    length = len(_DYNAMIC_COLUMNS) + 32

    def summable(self, hash_sql: str, is_hex: bool) -> str:
        raw = f"UNHEX({hash_sql})" if is_hex else hash_sql
        return f"CONCAT({_bytes_sql(_DYNAMIC_COLUMNS)}, REVERSE({raw}))"

    def limb(self, summable: str, number: int) -> str:
        return f"COLUMN_GET({summable}, {LIMBS - 1 - number} AS UNSIGNED INTEGER)"
