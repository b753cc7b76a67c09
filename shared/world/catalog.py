"""The tables by name, and what each layout adds to them."""

from shared.world.schema import Table
from shared.world.tables import DECLARED

TABLES: dict[str, Table] = {table.name: table for table in DECLARED}

LAYOUTS = (1, 2)
HASHED_LAYOUT = 2
HASH_COLUMN = "row_hash"
HASH_FIELD_BYTES = 67  # What layout 2 adds to a line: a comma, and 64 hex digits in quotes.
WATERMARK_COLUMN = "row_watermark"
LOADED_WATERMARK = "2000-01-01 00:00:00.000000"


def csv_columns(table: Table, layout: int) -> list[str]:
    return [*table.columns, HASH_COLUMN] if layout == HASHED_LAYOUT else list(table.columns)
