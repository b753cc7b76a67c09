"""The checks of single rows: references, which no server enforces, and the band of prices."""

from collections.abc import Sequence

from coordinator.audit.scope import through_index
from coordinator.audit.walk import RowCheck, Walk
from shared.world.catalog import TABLES

PRICE_BAND = "20.00 AND 30.00"

QUOTES = Walk(
    key="lt_s_symb",
    source="last_trade WHERE {scope[lt_s_symb]}",
    checks=(
        RowCheck(
            "quote_in_band",
            "Every quote is between 20.00 and 30.00.",
            broken=f"lt_price NOT BETWEEN {PRICE_BAND}",
            shows="lt_price",
        ),
    ),
)


def reference_check(column: str, parent: str, joined_as: str = "") -> RowCheck:
    """For a walk that has `parent` as an outer join on `column`."""
    return RowCheck(
        f"{column}_resolves",
        f"Every {column} names a row of {parent}.",
        broken=f"{joined_as or parent}.{TABLES[parent].key[0]} IS NULL",
        shows=column,
    )


def reference_walk(name: str, only: Sequence[str] = ()) -> Walk:
    """All references of a table, scoped by its key; or `only` some, scoped by the first."""
    table = TABLES[name]
    parents = {
        column: parent
        for column in only or table.columns
        if (parent := table.columns[column].references)
    }
    scoped = (only or table.key)[0]
    rows = name if scoped == table.key[0] else through_index(name, scoped)
    joins = "".join(
        f" LEFT JOIN {parent} of_{column} ON of_{column}.{TABLES[parent].key[0]} = {column}"
        for column, parent in parents.items()
    )
    checks = (reference_check(column, parent, f"of_{column}") for column, parent in parents.items())
    return Walk(", ".join(table.key), f"{rows}{joins} WHERE {{scope[{scoped}]}}", tuple(checks))
