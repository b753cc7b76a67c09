"""Daily prices and news: the two tables that shrink in a trial world."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from shared.world import lcg
from shared.world.calendar import DAY_MS, market_day
from shared.world.customers import FIRST_ID
from shared.world.lcg import draw
from shared.world.prices import HIGHEST_CENTS, LOWEST_CENTS
from shared.world.scale import World
from shared.world.securities import NEWS_PER_COMPANY, SECURITIES_PER_UNIT
from shared.world.words import proper, word
from worker.compiled import compiled
from worker.generate.cells import WORD_BYTES, Integers, Rows, code, from_columns, from_rows
from worker.generate.memory import leading_zero_bytes, reversed_bytes, store
from worker.generate.rows.bulk import draw_rows, symbols_of

OVERRUN = 2 * WORD_BYTES
_SPACE = ord(" ")

_SLICES_AT_ONCE = 16
_COMPANIES_AT_ONCE = 4


@compiled
def write_words(state: int, vocabulary: Integers, at: int, length: int) -> None:
    """Writes `length` bytes and up to OVERRUN more. The words are packed as codes are."""
    stop = at + length
    while at < stop:
        state, choice = draw(state, 0, len(vocabulary) - 1)
        store(at, vocabulary[choice])
        at += WORD_BYTES - leading_zero_bytes(reversed_bytes(vocabulary[choice]))
        store(at, _SPACE)
        at += 1


def market_history_rows(world: World, slices: range) -> Iterator[Rows]:
    """The rows come in the order of the key: by date, then by symbol."""
    start = slices.start
    while start < slices.stop:
        day, load_unit = divmod(start, world.load_units)
        most = min(_SLICES_AT_ONCE, slices.stop - start)
        load_units = min(most, world.load_units - load_unit)
        days = range(day, day + (most // load_units if load_units == world.load_units else 1))
        listed = range(
            load_unit * SECURITIES_PER_UNIT, (load_unit + load_units) * SECURITIES_PER_UNIT
        )
        close, volume = draw_rows(
            world.seed,
            lcg.DAILY_MARKET,
            np.array(days),
            listed,
            (LOWEST_CENTS, HIGHEST_CENTS),
            (1000, 10_000),
        )
        yield from_columns(
            "daily_market",
            dm_date=np.array([[market_day(n)] for n in days]),
            dm_s_symb=symbols_of(np.arange(listed.start, listed.stop), world.securities),
            dm_close=close,
            dm_high=(close * 105 + 50) // 100,
            dm_low=(close * 92 + 50) // 100,
            dm_vol=volume,
        )
        start += len(days) * load_units


@cache
def _vocabulary() -> Integers:
    return np.array([code(word(number)) for number in range(4096)])


def news_rows(world: World, companies: range) -> Iterator[Rows]:
    for offset in range(0, len(companies), _COMPANIES_AT_ONCE):
        owners = {
            company * NEWS_PER_COMPANY + position + 1: FIRST_ID + company
            for company in companies[offset : offset + _COMPANIES_AT_ONCE]
            for position in range(NEWS_PER_COMPANY)
        }
        yield from_rows("news_item", (_news_item(world, item_id) for item_id in owners))
        yield from_rows("news_xref", owners.items())


def _news_item(world: World, item_id: int) -> tuple[Any, ...]:
    words = np.empty(world.news_bytes + OVERRUN, np.uint8)
    state = lcg.stream(world.seed, lcg.NEWS_BODY, item_id)
    write_words(state, _vocabulary(), words.ctypes.data, world.news_bytes)
    body, draw = words[: world.news_bytes].tobytes(), lcg.Draws(world.seed, lcg.NEWS, item_id)
    published_ms = world.trading_end_ms - draw(0, 51 * DAY_MS)
    source, author = f"{proper(draw(0, 49))} Wire", proper(draw(0, 2**16))
    return item_id, body[:80], body[:255], body, published_ms, source, author
