"""tipoc's CSV as COPY must be sent it.

COPY would store the escape of a line end as its two characters, with no error, and bytea reads
backslashes a second time. Few lines have either, so most pass unchanged.
"""

import re

from shared.db.dialects.postgresql.ddl import name_list, quote_name
from shared.db.digest import ESCAPES, NULL
from shared.world.schema import Kind, Table

_PLAIN = {escaped: plain for plain, escaped in ESCAPES}
_LINE_ENDS = {escaped: plain for plain, escaped in ESCAPES if plain in b"\r\n"}
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_ANY_BUT_NULL = re.compile(rb"\\[^N]")
_FIELD = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[^,]+', re.DOTALL)


def copy_sql(table: Table) -> str:
    return (
        f"COPY {quote_name(table.name)} ({name_list(table.columns)}) "
        f"FROM STDIN (FORMAT csv, ESCAPE '\\', NULL '{NULL.decode()}', ENCODING 'UTF8')"
    )


def for_copy(table: Table, lines: bytes) -> bytes:
    """`lines` are whole ones."""
    has_escapes = bool(_ANY_BUT_NULL.search(lines))
    blobs = [n for n, column in enumerate(table.columns.values()) if column.kind is Kind.BLOB]
    if blobs and (has_escapes or not lines.isascii() or b"\0" in lines):
        lines = b"".join(_with_hex(line, blobs) + b"\n" for line in lines.split(b"\n")[:-1])
    return _ESCAPE.sub(lambda x: _LINE_ENDS.get(x[0], x[0]), lines) if has_escapes else lines


def _with_hex(line: bytes, blobs: list[int]) -> bytes:
    fields = _FIELD.findall(line)
    for place in blobs:
        if fields[place] != NULL:
            value = _ESCAPE.sub(lambda x: _PLAIN[x[0]], fields[place][1:-1])
            fields[place] = b"\\x" + value.hex().encode()
    return b",".join(fields)
