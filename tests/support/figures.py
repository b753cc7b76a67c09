"""The numbers in a receipt."""

from coordinator.scenario.queries.analytics import ANALYTICS
from shared.workload.statements import STATEMENT_IDS
from shared.world.catalog import TABLES


def numeric_fields(value, name=""):
    """Each with its holder and key. A list's items share a name, as do tables and statements."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        is_item = isinstance(key, int) or key in TABLES or key in STATEMENT_IDS
        is_item |= name.split(".")[-1] == "queries" or key in (*ANALYTICS, "aside")
        field = name if is_item else f"{name}.{key}".lstrip(".")
        if isinstance(inner, dict | list):
            yield from numeric_fields(inner, field)
        elif type(inner) in (int, float):
            yield field, (value, key)
