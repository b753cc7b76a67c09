"""Who the customers are and what they own, from their ids alone."""

from shared.world import lcg
from shared.world.lcg import between, draw, jitable, stream
from shared.world.money import EXEMPT, TAXED, WITHHELD

FIRST_ID = 4_300_000_001  # Of customers, brokers, companies, addresses and watch lists alike.
CUSTOMERS_PER_UNIT = 1000
ACCOUNTS_PER_UNIT = 5000
CUSTOMERS_PER_BROKER = 100
BROKERS_PER_UNIT = CUSTOMERS_PER_UNIT // CUSTOMERS_PER_BROKER
ACCOUNT_SLOTS = 10
FIRST_ACCOUNT_ID = (FIRST_ID - 1) * ACCOUNT_SLOTS + 1
MOST_BASKET_SIZE = 18
FEWEST_WATCHED, MOST_WATCHED = 50, 150  # Securities on a watch list.
MEAN_WEIGHT = 2000
_MOST_WEIGHT = 3400
# How far a basket's size may stray from ten, by tier and then by the number of accounts.
_BASKET_SPREADS = (
    (0, 4, 6, 8, 8, 0, 0, 0, 0, 0, 0),
    (0, 0, 3, 5, 6, 7, 8, 8, 8, 0, 0),
    (0, 0, 0, 0, 0, 6, 6, 7, 7, 8, 8),
)


@jitable
def rank_of(customer_id: int) -> int:
    """A customer's place in its load unit, from 0 for the least active to 999."""
    block, offset = (customer_id - 1) // 1000, (customer_id - 1) % 1000
    return 613 * (offset - 33 * (block + 1)) % 1000


@jitable
def customer_at(load_unit: int, rank: int) -> int:
    block = (FIRST_ID - 1) // 1000 + load_unit
    return block * 1000 + (677 * rank + 33 * (block + 1)) % 1000 + 1


@jitable
def rank_weight(rank: int) -> int:
    """Rises linearly within each tier, so that the tiers get 10, 60 and 30% of all picks."""
    if rank < 200:
        return 602 + 4 * rank
    return 1401 + 2 * (rank - 200) if rank < 800 else 2602 + 4 * (rank - 800)


@jitable
def tier_of(customer_id: int) -> int:
    rank = rank_of(customer_id)
    return 1 if rank < 200 else 2 if rank < 800 else 3


@jitable
def pick_customer(state: int, load_units: int) -> tuple[int, int]:
    state, load_unit = draw(state, 0, load_units - 1)
    return pick_customer_in(state, load_unit)


@jitable
def pick_customer_in(state: int, load_unit: int) -> tuple[int, int]:
    while True:
        state, rank = draw(state, 0, 999)
        state, hurdle = draw(state, 0, _MOST_WEIGHT - 1)
        if hurdle < rank_weight(rank):
            return state, customer_at(load_unit, rank)


@jitable
def account_count(customer_id: int) -> int:
    """Dealt evenly within a tier, so that every load unit has exactly 5,000 accounts."""
    rank = rank_of(customer_id)
    if rank < 200:
        members, fewest, choices = 200, 1, 4
    elif rank < 800:
        members, fewest, choices = 600, 2, 7
    else:
        members, fewest, choices = 200, 5, 6
    return fewest + (2 * (rank * 77 % members) + 1) * choices // (2 * members)


@jitable
def account_id(customer_id: int, position: int) -> int:
    """`position` counts from 0, and is below the customer's account count."""
    return (customer_id - 1) * ACCOUNT_SLOTS + position + 1


def accounts_of(customer_id: int) -> range:
    return range(account_id(customer_id, 0), account_id(customer_id, account_count(customer_id)))


@jitable
def owner_of(account: int) -> int:
    return (account - 1) // ACCOUNT_SLOTS + 1


@jitable
def pick_account_of(state: int, customer_id: int) -> tuple[int, int]:
    state, position = draw(state, 0, account_count(customer_id) - 1)
    return state, account_id(customer_id, position)


@jitable
def broker_of(account: int) -> int:
    """A broker serves a hundred consecutive customers, so one worker can total its trades."""
    return FIRST_ID + (owner_of(account) - FIRST_ID) // CUSTOMERS_PER_BROKER


@jitable
def first_customer_of(broker_id: int) -> int:
    return FIRST_ID + (broker_id - FIRST_ID) * CUSTOMERS_PER_BROKER


@jitable
def tax_status(seed: int, account: int) -> int:
    percent = between(stream(seed, lcg.ACCOUNT, account), 0, 99)
    return EXEMPT if percent < 20 else WITHHELD if percent < 70 else TAXED


@jitable
def extra_people(seed: int, account: int) -> int:
    """How many people besides its owner may trade on an account: 0, 1 or 2."""
    percent = between(stream(seed, lcg.PERMISSIONS, account), 0, 99)
    return 0 if percent < 60 else 1 if percent < 98 else 2


@jitable
def permitted_person(account: int, position: int) -> int:
    """A person id: the owner's at position 0, and after it those of people who own nothing."""
    return owner_of(account) if position == 0 else 2 * (account - FIRST_ACCOUNT_ID) + position


@jitable
def basket_size(seed: int, account: int) -> int:
    owner = owner_of(account)
    spread = _BASKET_SPREADS[tier_of(owner) - 1][account_count(owner)]
    return between(stream(seed, lcg.BASKET_SIZE, account), 10 - spread, 10 + spread)


@jitable
def _basket_shift(seed: int, slot: int, size: int, position: int) -> int:
    coordinate = (size * MOST_BASKET_SIZE + position) * ACCOUNT_SLOTS + slot
    return between(stream(seed, lcg.BASKET, coordinate), 0, 2**30)


@jitable
def basket_security(seed: int, account: int, position: int, securities: int) -> int:
    """One of the securities that an account trades. Each position has a stratum of its own."""
    size = basket_size(seed, account)
    first, stop = position * securities // size, (position + 1) * securities // size
    shift = _basket_shift(seed, (account - 1) % ACCOUNT_SLOTS, size, position)
    return first + (owner_of(account) + shift) % (stop - first)


def traders_of(seed: int, security: int, securities: int, customers: int) -> list[int]:
    """Every account whose basket holds `security`: about 73, in a world of any size."""
    accounts = []
    for size in range(20 - MOST_BASKET_SIZE, MOST_BASKET_SIZE + 1):
        position = ((security + 1) * size - 1) // securities
        first, stop = position * securities // size, (position + 1) * securities // size
        for slot in range(ACCOUNT_SLOTS):
            shift = _basket_shift(seed, slot, size, position)
            lowest = FIRST_ID + (security - first - shift - FIRST_ID) % (stop - first)
            accounts += [
                account_id(owner, slot)
                for owner in range(lowest, FIRST_ID + customers, stop - first)
                if slot < account_count(owner)
                and basket_size(seed, account_id(owner, slot)) == size
            ]
    return sorted(accounts)


@jitable
def watch_list_owner(list_id: int) -> int:
    offset = (list_id - FIRST_ID) % CUSTOMERS_PER_UNIT
    return list_id - offset + (offset - 97) * 271 % CUSTOMERS_PER_UNIT
