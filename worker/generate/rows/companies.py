"""Companies, with their reports and securities, one load unit at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shared.world import lcg, names, securities
from shared.world.calendar import (
    FIRST_MARKET_DAY,
    FIRST_TRADE_DAY,
    TRADE_DAY_MS,
    day_number,
    trade_time_ms,
)
from shared.world.customers import FIRST_ID
from shared.world.prices import HIGHEST_CENTS, LOWEST_CENTS, price_cents
from shared.world.reference import INDUSTRIES
from shared.world.scale import World
from shared.world.securities import (
    COMPANIES_PER_UNIT,
    QUARTERS,
    RIVALS_PER_COMPANY,
    SECURITIES_PER_UNIT,
)
from shared.world.words import proper, word
from worker.generate.cells import Integers, Rows, from_columns, from_rows
from worker.generate.rows.bulk import draw_rows
from worker.generate.rows.reference import address_row, company_address_id

_EARLIEST_FOUNDING = day_number(1800, 1, 1)
_EARLIEST_LISTING = day_number(1900, 1, 1)
_YEARS, _QUARTERS = np.divmod(np.arange(QUARTERS) + 4 * 2000, 4)
_QUARTER_STARTS = np.array(
    [day_number(y, 3 * q + 1, 1) for y, q in zip(_YEARS, _QUARTERS, strict=True)]
)
_BILLION_CENTS = 10**11
_FIRST_FIGURES = (
    (_BILLION_CENTS // 100, 16 * _BILLION_CENTS),  # Revenue.
    (-3 * _BILLION_CENTS // 10, 3 * _BILLION_CENTS),  # Earnings.
    (0, 2 * _BILLION_CENTS),  # Inventory.
    (0, 65 * _BILLION_CENTS),  # Assets.
    (0, 35 * _BILLION_CENTS),  # Liabilities.
    (4_000_000, 9_500_000_000),  # Shares.
)


def company_rows(world: World, load_units: range) -> Iterator[Rows]:
    seed = world.seed
    next_opening_ms = trade_time_ms((world.trading_ms // TRADE_DAY_MS + 1) * TRADE_DAY_MS)
    for unit in load_units:
        ids = range(
            FIRST_ID + unit * COMPANIES_PER_UNIT, FIRST_ID + (unit + 1) * COMPANIES_PER_UNIT
        )
        yield from_rows("company", (_company(seed, n) for n in ids))
        yield from_rows("address", (address_row(seed, company_address_id(n)) for n in ids))
        yield from_rows("company_competitor", (row for n in ids for row in _rivals(seed, n, ids)))
        yield _financials(seed, np.array(ids))
        listed = range(unit * SECURITIES_PER_UNIT, (unit + 1) * SECURITIES_PER_UNIT)
        yield from_rows("security", (_security(world, n) for n in listed))
        quotes = ((securities.symbol(n, world.securities), price_cents(n, 0)) for n in listed)
        yield from_rows("last_trade", ((symbol, next_opening_ms, p, p, 0) for symbol, p in quotes))


def _industry_id(company_id: int) -> str:
    return INDUSTRIES[securities.industry_of(company_id)].id


def _company(seed: int, company_id: int) -> tuple[Any, ...]:
    draw, name = lcg.Draws(seed, lcg.COMPANY, company_id), names.company_name(seed, company_id)
    grade = "".join("ABC"[draw(0, 2)] for _ in range(draw(1, 3)))
    products = ", ".join(word(draw(0, 2**20)) for _ in range(draw(5, 8)))
    description = f'{name} sells {products} under the "{proper(draw(0, 2**20))}" brand'
    return (
        *(company_id, "ACTV", name, _industry_id(company_id), grade),
        *(names.executor_name(seed, -2 * company_id), company_address_id(company_id)),
        *(description, draw(_EARLIEST_FOUNDING, FIRST_MARKET_DAY)),
    )


def _rivals(seed: int, company_id: int, neighbours: range) -> Iterator[tuple[Any, ...]]:
    state = lcg.stream(seed, lcg.RIVALS, company_id)
    for position in range(RIVALS_PER_COMPANY):
        state = lcg.step(state)
        rival = neighbours[lcg.in_stratum(state, position, RIVALS_PER_COMPANY, len(neighbours) - 1)]
        rival += rival >= company_id
        yield company_id, rival, _industry_id(rival)


def _financials(seed: int, ids: Integers) -> Rows:
    figures = draw_rows(seed, lcg.FINANCIAL, ids, range(QUARTERS), *_FIRST_FIGURES)
    growth = draw_rows(seed, lcg.FINANCIAL, -ids, range(QUARTERS), *[(900, 1150)] * len(figures))
    for quarter in range(1, QUARTERS):
        figures[..., quarter] = figures[..., quarter - 1] * growth[..., quarter] // 1000
    revenue, earnings, inventory, assets, liabilities, shares = figures
    earnings, diluted = np.minimum(earnings, revenue - 1), shares * 11 // 10
    return from_columns(
        "financial",
        fi_co_id=ids[:, None],
        fi_year=_YEARS,
        fi_qtr=_QUARTERS + 1,
        fi_qtr_start_date=_QUARTER_STARTS,
        fi_revenue=revenue,
        fi_net_earn=earnings,
        fi_basic_eps=earnings // shares,
        fi_dilut_eps=earnings // diluted,
        fi_margin=100 * earnings // revenue,
        fi_inventory=inventory,
        fi_assets=assets,
        fi_liability=liabilities,
        fi_out_basic=shares,
        fi_out_dilut=diluted,
    )


def _security(world: World, security: int) -> tuple[Any, ...]:
    draw = lcg.Draws(world.seed, lcg.SECURITY, security)
    first_traded = draw(_EARLIEST_LISTING, FIRST_MARKET_DAY)
    high = draw((LOWEST_CENTS + HIGHEST_CENTS) // 2, HIGHEST_CENTS)
    paid = draw(1, 12_000) if draw(0, 99) < 60 else 0
    return (
        securities.symbol(security, world.securities),
        *(securities.ISSUES[securities.issue_of(security)], "ACTV"),
        names.security_name(world.seed, security),
        *(
            securities.EXCHANGE_IDS[securities.exchange_of(security)],
            securities.company_of(security),
        ),
        *(draw(4_000_000, 9_500_000_000), first_traded, draw(first_traded, FIRST_MARKET_DAY)),
        draw(100, 12_000),
        *(high, FIRST_TRADE_DAY - draw(1, 365)),
        *(draw(LOWEST_CENTS, high), FIRST_TRADE_DAY - draw(1, 365)),
        *(paid * draw(200, 300) // 1000, paid),
    )
