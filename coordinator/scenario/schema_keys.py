"""`schema.table_options` and `schema.after_load`: the user's own SQL, kept as it was written."""

import re
from difflib import get_close_matches
from typing import Any

from coordinator.scenario import values as read
from coordinator.scenario.values import Mistake
from shared.world.catalog import TABLES

TableOptions = str | dict[str, str] | None  # A lone text is for every table.

MOST_STATEMENTS = 256


def read_sql(value: Any) -> str:
    if not isinstance(value, str):
        raise Mistake("Give SQL as text, in quotes.")
    read.text(re.sub(r"[\t\r\n]", " ", value))
    return value.strip()


def cure_for_table(name: str) -> str:
    [nearest] = get_close_matches(name[:40], TABLES, 1, 0)
    return f"Name one of tipoc's {len(TABLES)} tables. The nearest is {nearest}."


def read_table_options(value: Any) -> TableOptions:
    if isinstance(value, dict):
        return dict(read.table_of(TABLES, read_sql, cure_for_table)(value))
    return read_sql(value)


def read_statements(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        raise Mistake('Put each statement in quotes: ["CREATE INDEX ...", "ALTER TABLE ..."].')
    # Not split at commas, which SQL holds.
    statements = value if isinstance(value, list) else [value]
    return tuple(read.list_of(read_sql, MOST_STATEMENTS)(statements))


def by_table(options: TableOptions) -> dict[str, str]:
    return dict.fromkeys(TABLES, options) if isinstance(options, str) else options or {}
