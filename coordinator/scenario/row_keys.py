"""Keys that may hold a table, of which a dotted key gives one row: pressure.mix.trade_order."""

import re
from collections.abc import Callable, Container, Mapping
from difflib import get_close_matches
from typing import Any

from attrs import frozen

from coordinator.scenario import values as read
from coordinator.scenario.values import Mistake, Reader
from shared.workload.deck import DECK_TYPES, READ_ONLY_MIX, STANDARD_MIX, Mix
from shared.workload.transaction_types import TransactionType
from shared.world.catalog import TABLES

# In seconds. A lone number is for all transactions, and a text is TPC_E.
MaxLatency = float | dict[str, float] | str | None

ALL = "all"
LIMIT_KEYS = ("pressure.max_p90", "pressure.max_p99")
# Trade-Cleanup runs after the window.
LIMITED = (ALL, *(x.value for x in TransactionType if x is not TransactionType.TRADE_CLEANUP))
TYPES_CURE = f"A limit is for one of: {', '.join(LIMITED)}. It may also be for a query that runs."
QUERY_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


class _MayBeLimited(Container[str]):
    """Which queries there are is known only once all keys are read."""

    def __contains__(self, name: object) -> bool:
        return bool(QUERY_NAME.fullmatch(str(name))) and name != TransactionType.TRADE_CLEANUP


read_one_limit = read.duration(1e-6, 3600)

TPC_E = "tpc-e"
_TPC_E_P90_S = {  # Clause 6.5.1.
    TransactionType.BROKER_VOLUME: 3.0,
    TransactionType.CUSTOMER_POSITION: 3.0,
    TransactionType.MARKET_FEED: 2.0,
    TransactionType.MARKET_WATCH: 3.0,
    TransactionType.SECURITY_DETAIL: 3.0,
    TransactionType.TRADE_LOOKUP: 3.0,
    TransactionType.TRADE_ORDER: 2.0,
    TransactionType.TRADE_RESULT: 2.0,
    TransactionType.TRADE_STATUS: 1.0,
    TransactionType.TRADE_UPDATE: 3.0,
}

MixChoice = str | dict[str, int]

STANDARD = "standard"
MOST_WEIGHT = 10_000  # A worker draws a whole pass through the deck at a time.
WEIGHED = tuple(kind.value for kind in DECK_TYPES)
_NAMED = {STANDARD: STANDARD_MIX, "read-only": READ_ONLY_MIX}
_NOT_IN_THE_DECK: dict[str, str] = {
    TransactionType.TRADE_RESULT: "The market sends Trade-Result, once for each submitted order",
    TransactionType.MARKET_FEED: "The market sends Market-Feed, once for ten Trade-Results",
    TransactionType.DATA_MAINTENANCE: "Data-Maintenance runs once a minute",
    TransactionType.TRADE_CLEANUP: "Trade-Cleanup runs at closeout",
}

read_weight = read.integer(0, MOST_WEIGHT)

TableOptions = str | dict[str, str] | None  # A lone text is for every table.

MOST_STATEMENTS = 256


def _names_tpc_e(value: Any) -> bool:
    return isinstance(value, str) and re.sub(r"[\s_-]", "", value.lower()) == "tpce"


def read_max_p90(value: Any) -> MaxLatency:
    if _names_tpc_e(value):
        return TPC_E
    if isinstance(value, dict):
        return read_max_latency(value)
    try:
        return float(read_one_limit(value))
    except Mistake as mistake:
        raise Mistake(f'{mistake} For the limits of TPC-E, write "{TPC_E}".') from None


def read_max_latency(value: Any) -> MaxLatency:
    if _names_tpc_e(value):
        raise Mistake("TPC-E limits only the 90th percentile. Give this to pressure.max_p90.")
    if not isinstance(value, dict):
        return float(read_one_limit(value))
    return dict(read.table_of(_MayBeLimited(), read_one_limit, lambda _: TYPES_CURE)(value))


def by_type(limit: MaxLatency, mix: Mix = STANDARD_MIX) -> dict[str, float]:
    """Of TPC-E's limits, only those of the types that the mix has."""
    if isinstance(limit, str):
        return {kind.value: seconds for kind, seconds in _TPC_E_P90_S.items() if mix.gives(kind)}
    if isinstance(limit, dict):
        return limit
    return {ALL: limit} if limit else {}


def cure_for_type(name: str) -> str:
    if name in _NOT_IN_THE_DECK:
        return f"{_NOT_IN_THE_DECK[name]}, so it takes no weight. Leave {name} out."
    nearest = "".join(f" Did you mean {x}?" for x in get_close_matches(name[:40], WEIGHED, 1))
    return f"A weight is for one of: {', '.join(WEIGHED)}.{nearest}"


def read_mix(value: Any) -> MixChoice:
    if isinstance(value, dict):
        return dict(read.table_of(WEIGHED, read_weight, cure_for_type)(value))
    try:
        return str(read.one_of(*_NAMED)(value))
    except Mistake:
        raise Mistake(
            'Write "standard", "read-only", or a table of weights such as {trade_order = 1}.'
        ) from None


def weights_of(choice: MixChoice | None) -> dict[str, int]:
    if isinstance(choice, str):
        return dict(_NAMED[choice].weights)
    return choice or {}


def mix_of(choice: MixChoice) -> Mix:
    weights = weights_of(choice)
    return Mix({kind: weights.get(kind, 0) for kind in WEIGHED})


def mix_departure(choice: MixChoice) -> str | None:
    mix = mix_of(choice)
    if mix == READ_ONLY_MIX:
        return "The mix is read-only."
    weights = ", ".join(f"{kind} = {weight}" for kind, weight in mix.weights.items() if weight)
    return None if mix == STANDARD_MIX else f"The mix is {weights}."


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


@frozen
class Rows:
    names: Container[str]
    reader: Reader  # Of one row's value.
    cure_for: Callable[[str], str]  # An unknown name.
    as_table: Callable[[Any], Mapping[str, Any]]  # From the whole key's value, or from None.


_LIMITS = Rows(
    _MayBeLimited(),
    read_one_limit,
    lambda _: TYPES_CURE,
    by_type,
)
ROW_KEYS = {
    **dict.fromkeys(LIMIT_KEYS, _LIMITS),
    "pressure.mix": Rows(WEIGHED, read_weight, cure_for_type, weights_of),
    "schema.table_options": Rows(TABLES, read_sql, cure_for_table, by_table),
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
