"""Zipf's law over any number of entities, without a table. Rank 1 is the most popular."""

from math import expm1, gcd, log
from random import Random
from typing import NamedTuple

_SUMMED_RANKS = 1000


class Ranking(NamedTuple):
    """A seeded order of popularity: rank r is entity ((r - 1) * stride + first) mod count."""

    entities: int
    stride: int
    first: int
    inverse_stride: int


def seeded_ranking(entities: int, lineage_seed: int) -> Ranking:
    # Near the golden section, neighbouring ranks lie far apart, so they share no index page.
    stride = max(1, round(entities * 0.618034))
    while gcd(stride, entities) != 1:
        stride += 1
    first = Random(f"{lineage_seed} {entities}").randrange(entities)
    return Ranking(entities, stride, first, pow(stride, -1, entities))


def bucket_ends(entities: int) -> list[int]:
    """The last rank of each bucket: 1, 10, 100 and so on, then the last of all."""
    return [*(10**power for power in range(len(str(entities))) if 10**power < entities), entities]


def bucket_shares(entities: int, theta: float) -> list[float]:
    """The share of picks that theory gives each bucket."""
    totals = [_weight_up_to(end, theta) for end in bucket_ends(entities)]
    return [(high - low) / totals[-1] for low, high in zip([0.0, *totals], totals, strict=False)]


def _weight_up_to(rank: int, theta: float) -> float:
    head: float = sum(r**-theta for r in range(1, min(rank, _SUMMED_RANKS) + 1))
    if rank <= _SUMMED_RANKS:
        return head
    # Further out, the integral over each rank's unit interval is exact to seven digits.
    start, power = _SUMMED_RANKS + 0.5, 1 - theta
    span = log((rank + 0.5) / start)
    return head + float(start**power) * (expm1(power * span) / power if power else span)
