"""`pressure.mix`: a mix's name, or a table of weights."""

from difflib import get_close_matches
from typing import Any

from coordinator.scenario import values as read
from coordinator.scenario.values import Mistake
from shared.workload.deck import DECK_TYPES, READ_ONLY_MIX, STANDARD_MIX, Mix
from shared.workload.transaction_types import TransactionType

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
        return {kind.value: weight for kind, weight in _NAMED[choice].weights.items()}
    return choice or {}


def mix_of(choice: MixChoice) -> Mix:
    weights = weights_of(choice)
    return Mix({kind: weights.get(kind, 0) for kind in DECK_TYPES})


def mix_departure(choice: MixChoice) -> str | None:
    mix = mix_of(choice)
    if mix == READ_ONLY_MIX:
        return "The mix is read-only."
    weights = ", ".join(f"{kind} = {weight}" for kind, weight in mix.weights.items() if weight)
    return None if mix == STANDARD_MIX else f"The mix is {weights}."
