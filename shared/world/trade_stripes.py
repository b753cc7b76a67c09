"""The ids of a window's new trades.

Leases deal out consecutive numbers, from the window's first id on. With one stripe a number is its
id. With more, numbers go to the stripes in turn, so that new rows land in that many key ranges.
"""

from attrs import frozen

PRESPLIT_STRIPES = 16
STRIPE_IDS = 10**9  # All stripes together must fit in a window's block of ids.


@frozen
class TradeStripes:
    first: int
    count: int = 1

    @property
    def starts(self) -> range:
        return range(self.first, self.first + self.count * STRIPE_IDS, STRIPE_IDS)

    def id_of(self, number: int) -> int:
        step, stripe = divmod(number - self.first, self.count)
        return self.first + stripe * STRIPE_IDS + step

    def ids_below(self, stop_number: int) -> list[range]:
        """The ids of all numbers before this one, ascending, for each stripe that has any."""
        steps, longer = divmod(stop_number - self.first, self.count)
        ranges = (range(at, at + steps + (n < longer)) for n, at in enumerate(self.starts))
        return [ids for ids in ranges if ids]
