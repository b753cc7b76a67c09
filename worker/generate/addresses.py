"""Addresses: the exchanges' come first, then the companies', then the customers'."""

from typing import Any

from shared.world import lcg
from shared.world.reference import ZIP_CODE_COUNT, country_of, zip_code
from shared.world.scale import World
from shared.world.securities import EXCHANGE_COUNT
from shared.world.words import capital, proper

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
