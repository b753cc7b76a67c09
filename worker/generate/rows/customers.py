"""Customers, with their accounts, tax rates and watch lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shared.world import customers, lcg, names, reference
from shared.world.calendar import FIRST_TRADE_DAY
from shared.world.customers import CUSTOMERS_PER_BROKER, FEWEST_WATCHED, FIRST_ID, MOST_WATCHED
from shared.world.money import EXEMPT
from shared.world.scale import World
from worker.generate.cells import Rows, from_columns, from_rows
from worker.generate.rows.bulk import draw_rows, symbols_of
from worker.generate.rows.reference import address_row, customer_address_id, zip_index_of

_EXTENSION_PERCENTS = (25, 15, 5)
_TAXED_KINDS = ("Trading", "Joint", "Family", "Growth", "Income", "Business")
_EXEMPT_KINDS = ("Pension", "Education", "Health Savings", "Charity")
_ACCESS_LISTS = ("0000", "0001", "0011")
_MOST_BALANCE_CENTS = 999_999_999


def tax_rates_of(seed: int, customer_id: int) -> list[reference.TaxRate]:
    """One bracket of the customer's country, and one of its division."""
    zip_index, draw = (
        zip_index_of(seed, customer_id),
        lcg.Draws(seed, lcg.TAX_BRACKETS, customer_id),
    )
    national = reference.COUNTRY_TAX_RATES[reference.country_of(zip_index)]
    local = reference.DIVISION_TAX_RATES[reference.division_of(zip_index)]
    return sorted(brackets[draw(0, len(brackets) - 1)] for brackets in (national, local))


def customer_rows(world: World, brokers: range) -> Iterator[Rows]:
    seed = world.seed
    for broker in brokers:
        first = customers.first_customer_of(FIRST_ID + broker)
        ids = range(first, first + CUSTOMERS_PER_BROKER)
        yield from_rows("customer", (_customer(world, c) for c in ids))
        yield from_rows(
            "address", (address_row(seed, customer_address_id(world, c), c) for c in ids)
        )
        yield from_rows("customer_taxrate", ((r.id, c) for c in ids for r in tax_rates_of(seed, c)))
        yield from_rows("customer_account", (row for c in ids for row in _accounts(seed, c)))
        yield from_rows("account_permission", (row for c in ids for row in _permissions(seed, c)))
        yield from_rows("watch_list", ((n, customers.watch_list_owner(n)) for n in ids))
        yield _watch_items(world, ids)


def _customer(world: World, customer_id: int) -> tuple[Any, ...]:
    who, draw = (
        names.person(world.seed, customer_id),
        lcg.Draws(world.seed, lcg.CUSTOMER, customer_id),
    )
    age_years = draw(19, 54) if draw(0, 99) < 75 else draw(10, 99)
    born = FIRST_TRADE_DAY - age_years * 365 - draw(30, 364)
    phones: list[str | None] = []
    for percent in _EXTENSION_PERCENTS:
        extension = str(draw(100, 999)) if draw(0, 99) < percent else None
        phones += ["011", str(201 + 4 * draw(0, 185)), str(draw(10**6, 10**7 - 1)), extension]
    mailbox, domains, domain = (
        who.first_name[0] + who.last_name,
        reference.EMAIL_DOMAINS,
        draw(0, 2),
    )
    return (
        *(customer_id, names.tax_id(world.seed, customer_id), "ACTV"),
        *(who.last_name, who.first_name, who.initial, who.gender),
        *(customers.tier_of(customer_id), born, customer_address_id(world, customer_id)),
        *phones,
        *(f"{mailbox}@{domains[domain]}", f"{mailbox}@{domains[domain - 1]}"),
    )


def _accounts(seed: int, customer_id: int) -> Iterator[tuple[Any, ...]]:
    owner, draw = names.executor_name(seed, customer_id), lcg.Draws(seed, lcg.BALANCE, customer_id)
    for account in customers.accounts_of(customer_id):
        tax_status = customers.tax_status(seed, account)
        kinds = _EXEMPT_KINDS if tax_status == EXEMPT else _TAXED_KINDS
        name = f"{owner} {kinds[account % len(kinds)]}"
        balance = draw(0, _MOST_BALANCE_CENTS) * (1 if draw(0, 99) < 80 else -1)
        yield account, customers.broker_of(account), customer_id, name, tax_status, balance


def _permissions(seed: int, customer_id: int) -> Iterator[tuple[Any, ...]]:
    def identity(person_id: int) -> tuple[str, str, str]:
        who = names.person(seed, person_id)
        return names.tax_id(seed, person_id), who.last_name, who.first_name

    owner = identity(customer_id)
    for account in customers.accounts_of(customer_id):
        others = range(1, 1 + customers.extra_people(seed, account))
        people = [owner, *(identity(customers.permitted_person(account, n)) for n in others)]
        for who, access in sorted(zip(people, _ACCESS_LISTS, strict=False)):
            yield account, access, *who


def _watch_items(world: World, list_ids: range) -> Rows:
    """A list takes one security from each of as many strata, so its items differ and ascend."""
    ids, positions = np.array(list_ids), np.arange(MOST_WATCHED)
    lengths, picks = draw_rows(
        world.seed,
        lcg.WATCH_LIST,
        ids,
        range(MOST_WATCHED),
        (FEWEST_WATCHED, MOST_WATCHED),
        (0, 2**40),
    )
    length = lengths[:, :1]
    first, stop = (n * world.securities // length for n in (positions, positions + 1))
    symbols = symbols_of(first + picks % (stop - first), world.securities)
    return from_columns("watch_item", wi_wl_id=ids[:, None], wi_s_symb=symbols).where(
        positions < length
    )
