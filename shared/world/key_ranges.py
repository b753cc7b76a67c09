"""Cuts a table by its leading key column, from the world alone."""

from collections.abc import Callable

from attrs import frozen

from shared.world.calendar import date_of, market_day
from shared.world.customers import ACCOUNT_SLOTS, FIRST_ACCOUNT_ID, FIRST_ID
from shared.world.scale import World
from shared.world.schema import Table
from shared.world.securities import NEWS_PER_COMPANY, symbol
from shared.world.trades import loaded_trade_id


@frozen
class KeyRange:
    """From `first` up to but not including `stop`. None leaves that end open."""

    first: int | str | None = None
    stop: int | str | None = None

    def condition_on(self, column: str) -> str:
        bounds = ((">=", self.first), ("<", self.stop))
        # Bounds are numbers, dates or symbols, so their repr is their SQL literal.
        terms = [f"{column} {sign} {bound!r}" for sign, bound in bounds if bound is not None]
        return " AND ".join(terms) or "TRUE"


def _key_space(table: Table, world: World) -> tuple[int, Callable[[int], int | str]]:
    """How many leading keys the table can have, and the key at each position."""
    match table.columns[table.key[0]].references or table.name:
        case "trade":
            return world.loaded_trades, loaded_trade_id
        case "customer_account":
            return world.customers, lambda n: FIRST_ACCOUNT_ID + n * ACCOUNT_SLOTS
        case "customer" | "watch_list":
            return world.customers, lambda n: FIRST_ID + n
        case "company":
            return world.companies, lambda n: FIRST_ID + n
        case "broker":
            return world.brokers, lambda n: FIRST_ID + n
        case "address":
            return world.companies + world.customers, lambda n: FIRST_ID + n
        case "news_item":
            return world.companies * NEWS_PER_COMPANY, lambda n: 1 + n
        case "security":
            return world.securities, lambda n: symbol(n, world.securities)
        case "daily_market":
            return world.market_days, lambda n: date_of(market_day(n)).isoformat()
        case _:
            return 1, int


def range_count(table: Table, world: World, wanted: int) -> int:
    """No range is narrower than one key."""
    return max(1, min(wanted, _key_space(table, world)[0]))


def keys_in_range(table: Table, world: World, count: int, number: int) -> range:
    """The positions of the leading keys in range `number` of `count`."""
    keys, _ = _key_space(table, world)
    return range(keys * number // count, keys * (number + 1) // count)


def key_range(table: Table, world: World, count: int, number: int) -> KeyRange:
    """The first and the last are open at their outer ends, so a stray row is in one too."""
    _, key_at = _key_space(table, world)
    positions = keys_in_range(table, world, count, number)
    return KeyRange(
        key_at(positions.start) if number else None,
        key_at(positions.stop) if number < count - 1 else None,
    )


def key_ranges(table: Table, world: World, wanted: int) -> list[KeyRange]:
    """At most `wanted` ranges of like size."""
    count = range_count(table, world, wanted)
    return [key_range(table, world, count, number) for number in range(count)]
