"""The waits of an open loop's tokens that were due, and were never started."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from shared.protocol.latency import Histogram
from shared.workload.deck import DECK_TYPES, Mix, shuffled_pass


def backlog_waits(mix: Mix, tokens: int, longest_s: float, gap_s: float) -> dict[str, Histogram]:
    """The first token has waited longest, and each after it `gap_s` less.

    They were never drawn, and may be billions. So one pass of the deck, repeated, gives their
    types, and they are counted by the bucket.
    """
    cards = shuffled_pass(mix.scaled(), 0, 0)

    def longer_than(places: NDArray[np.intp], bounds_s: NDArray[np.float64]) -> NDArray[np.int64]:
        """`places` are those of one type's cards in the deck."""
        first = np.ceil((longest_s - bounds_s) / gap_s).clip(0, tokens).astype(np.int64)
        first[bounds_s < 0] = tokens
        passes, rest = np.divmod(first, len(cards))
        return np.asarray(passes * len(places) + places.searchsorted(rest), np.int64)

    waits: dict[str, Histogram] = {}
    for card, kind in enumerate(DECK_TYPES):
        places = np.flatnonzero(cards == card)
        if len(places) and places[0] < tokens:
            max_s = max(0.0, longest_s - gap_s * int(places[0]))
            waits[kind] = Histogram.of_counts(partial(longer_than, places), max_s)
    return waits
