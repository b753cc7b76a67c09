"""The fixed tables."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from shared.world import reference
from shared.world.customers import FIRST_ID
from shared.world.scale import World
from shared.world.securities import EXCHANGE_COUNT, EXCHANGE_IDS
from shared.world.trades import TRADE_TYPES
from shared.world.words import proper
from worker.generate.addresses import address_row
from worker.generate.cells import Rows, from_rows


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
