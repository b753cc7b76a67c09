"""Finds the world whose CSV comes to a given size."""

from bisect import bisect_left

from attrs import evolve

from shared.base.errors import Refusal
from shared.world import customers
from shared.world.scale import LARGEST_SIZE, SMALLEST_SIZE, TRADES_PER_DAY, TRIAL_BELOW, World
from shared.world.sizing import csv_bytes

_BYTES_PER_UNIT = 7_600_000_000
_AIM = 1.025  # The middle of the 5% by which the CSV may pass its size.
_MOST_TRADE_DAYS = 400


def plan_world(size: int, seed: int) -> World:
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        raise Refusal(f'A world cannot have {size:,} bytes. Set size between "10M" and "1024T".')
    if not -(2**63) <= seed < 2**63:
        raise Refusal(f"The seed {seed} does not fit in 64 bits. Choose a smaller one.")
    load_units = max(1, round(size / _BYTES_PER_UNIT), min(5, size // 2**30))
    world = World(seed, size, load_units, trade_days=0.0, trial=size < TRIAL_BELOW)

    def with_trades(trades_per_unit: int) -> World:
        return evolve(world, trade_days=trades_per_unit / TRADES_PER_DAY)

    # Every account has a trade, even in the smallest world.
    choices = range(customers.ACCOUNTS_PER_UNIT, _MOST_TRADE_DAYS * TRADES_PER_DAY)
    found = bisect_left(choices, size * _AIM, key=lambda trades: csv_bytes(with_trades(trades)))
    return with_trades(choices[found])
