"""The fixed tables, and the addresses of exchanges, companies and customers."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from shared.world import lcg, reference
from shared.world.customers import FIRST_ID
from shared.world.reference import ZIP_CODE_COUNT, country_of, zip_code
from shared.world.scale import World
from shared.world.securities import EXCHANGE_COUNT, EXCHANGE_IDS
from shared.world.trades import TRADE_TYPES
from shared.world.words import capital, proper
from worker.generate.cells import Rows, from_rows

_STREET_KINDS = ("Street", "Road", "Avenue", "Lane", "Way", "Square", "Boulevard", "Row")


def company_address_id(company_id: int) -> int:
    return company_id + EXCHANGE_COUNT


def customer_address_id(world: World, customer_id: int) -> int:
    return customer_id + EXCHANGE_COUNT + world.companies


def zip_index_of(seed: int, resident: int) -> int:
    return lcg.between(lcg.stream(seed, lcg.RESIDENCE, resident), 0, ZIP_CODE_COUNT - 1)


def address_row(seed: int, address_id: int, customer_id: int | None = None) -> tuple[Any, ...]:
    draw = lcg.Draws(seed, lcg.ADDRESS, address_id)
    kind = _STREET_KINDS[draw(0, len(_STREET_KINDS) - 1)]
    street = f"{draw(100, 25_000)} {proper(draw(0, 999))} {kind}"
    has_unit = customer_id is not None and draw(0, 99) < 40
    unit = f"Unit {draw(1, 999)}{capital(draw(0, 5))}" if has_unit else None
    zip_index = zip_index_of(seed, customer_id or -address_id)
    return address_id, street, unit, zip_code(zip_index), country_of(zip_index)


def reference_rows(world: World, _: range) -> Iterator[Rows]:
    types, exchanges = list(enumerate(TRADE_TYPES)), list(enumerate(EXCHANGE_IDS))
    tables: dict[str, Iterable[tuple[Any, ...]]] = {
        "status_type": reference.STATUSES.items(),
        "trade_type": [(t.id, t.name, t.is_sell, t.is_market) for t in TRADE_TYPES],
        "sector": reference.SECTORS,
        "industry": reference.INDUSTRIES,
        "taxrate": reference.TAX_RATES,
        "charge": [
            (kind.id, tier, reference.charge_cents(tier, n))
            for (n, kind), tier in product(types, reference.TIERS)
        ],
        "commission_rate": [
            (tier, kind.id, exchange, low, high, reference.commission_rate(tier, n, low))
            for tier, kind, (n, exchange), (low, high) in product(
                reference.TIERS, TRADE_TYPES, exchanges, reference.COMMISSION_BANDS
            )
        ],
        "exchange": [
            (
                *(exchange, f"{exchange} Securities Market"),
                *(len(range(n, world.securities, EXCHANGE_COUNT)), 930, 1600),
                *(f"Lists common and preferred shares as {exchange}", FIRST_ID + n),
            )
            for n, exchange in exchanges
        ],
        "address": [address_row(world.seed, FIRST_ID + n) for n in range(EXCHANGE_COUNT)],
        "zip_code": [
            (reference.zip_code(n), proper(n), reference.DIVISIONS[reference.division_of(n)])
            for n in range(reference.ZIP_CODE_COUNT)
        ],
    }
    for table, rows in tables.items():
        yield from_rows(table, sorted(rows))
