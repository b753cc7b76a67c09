"""Keys that may hold a table, of which a dotted key gives one row: pressure.mix.trade_order."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from attrs import frozen

from coordinator.scenario import latency_limits, mixes, schema_keys
from coordinator.scenario.values import Reader
from shared.world.catalog import TABLES


@frozen
class Rows:
    names: Collection[str]
    reader: Reader  # Of one row's value.
    cure_for: Callable[[str], str]  # An unknown name.
    as_table: Callable[[Any], Mapping[str, Any]]  # From the whole key's value, or from None.


_LIMITS = Rows(
    latency_limits.LIMITED,
    latency_limits.read_one_limit,
    lambda _: latency_limits.TYPES_CURE,
    latency_limits.by_type,
)
ROW_KEYS = {
    **dict.fromkeys(latency_limits.LIMIT_KEYS, _LIMITS),
    "pressure.mix": Rows(mixes.WEIGHED, mixes.read_weight, mixes.cure_for_type, mixes.weights_of),
    "schema.table_options": Rows(
        TABLES, schema_keys.read_sql, schema_keys.cure_for_table, schema_keys.by_table
    ),
}


def with_rows_gathered(found: Mapping[str, Any], beneath: Mapping[str, Any]) -> dict[str, Any]:
    """Each row goes into its key's table, or else into a copy of the one in `beneath`."""
    whole = {key: x for key, x in found.items() if key.rpartition(".")[0] not in ROW_KEYS}
    for key, value in found.items():
        table, _, name = key.rpartition(".")
        if table in ROW_KEYS:
            rows = ROW_KEYS[table].as_table(whole.get(table, beneath.get(table)))
            whole[table] = {**rows, name: value}
    return whole
