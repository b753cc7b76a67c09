"""A table's digest in PostgreSQL's SQL."""

from shared.db.dialects.postgresql.ddl import quote_name, quote_text
from shared.db.digest import ESCAPES, LIMBS, NULL
from shared.world.key_ranges import KeyRange
from shared.world.schema import Column, Kind, Table

_SIGN = 2**63


def _literal(value: bytes) -> str:
    return quote_text(value.decode())


def _text_sql(name: str, column: Column) -> str:
    value = quote_name(name)
    if column.kind is Kind.DATETIME:  # Its own text drops the trailing zeros.
        value = f"to_char({value}, 'YYYY-MM-DD HH24:MI:SS.MS')"
    if column.kind is Kind.TEXT:
        for plain, escaped in ESCAPES:
            value = f"replace({value}, {_literal(plain)}, {_literal(escaped)})"
    if column.kind in (Kind.CODE, Kind.TEXT):
        value = f"('\"' || {value} || '\"')"
    return f"COALESCE({value}::text, {_literal(NULL)})" if column.nullable else value


def _blob_sql(name: str, column: Column) -> str:
    """bytea has no replace, so the work is done on its escaped text, where a backslash is two."""
    value = f"encode({quote_name(name)}, 'escape')"
    for pair in ESCAPES:
        plain, escaped = (_literal(each.replace(b"\\", b"\\\\")) for each in pair)
        value = f"replace({value}, {plain}, {escaped})"
    value = f"decode('\"' || {value} || '\"', 'escape')"
    return f"COALESCE({value}, convert_to({_literal(NULL)}, 'UTF8'))" if column.nullable else value


def _line_sql(table: Table) -> str:
    columns = table.columns.items()
    if all(column.kind is not Kind.BLOB for _, column in columns):
        return f"convert_to(concat_ws(',', {', '.join(_text_sql(*x) for x in columns)}), 'UTF8')"
    return " || ','::bytea || ".join(
        _blob_sql(name, column)
        if column.kind is Kind.BLOB
        else f"convert_to({_text_sql(name, column)}::text, 'UTF8')"
        for name, column in columns
    )


def digest_sql(table: Table, key_range: KeyRange) -> str:
    # bigint has a sign. With its top bit flipped, each limb is exactly 2^63 less than unsigned.
    sums = ", ".join(
        f"SUM(substring(h FROM {1 + 64 * limb} FOR 64)::bigint # ({-_SIGN})::bigint)"
        f" + COUNT(*) * {_SIGN}"
        for limb in range(LIMBS)
    )
    # The OFFSET stops the server from merging the two queries and hashing once for each limb.
    return (
        f"SELECT COUNT(*), {sums} FROM ("
        f"SELECT ('x' || encode(sha256({_line_sql(table)}), 'hex'))::bit(256) AS h "
        f"FROM {quote_name(table.name)} "
        f"WHERE {key_range.condition_on(quote_name(table.key[0]))} OFFSET 0) AS hashed"
    )
