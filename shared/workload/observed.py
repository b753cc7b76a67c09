"""What the consumed tokens really selected, in a form of bounded size that adds up over workers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from attrs import Factory, frozen

TOP_KEPT = 64


@frozen
class Picks:
    """The picks of one dimension."""

    picks: int = 0
    hot: int = 0
    burst_picks: int = 0  # The part of `picks` made during bursts.
    burst_hot: int = 0
    by_rank: tuple[int, ...] = ()  # For each of Zipf's rank buckets.
    top: tuple[tuple[int, int], ...] = ()  # Entity and picks, most picked first.
    undercount: int = 0  # No entity, listed or not, had more than this over its listed picks.


@frozen
class Observed:
    by_type: dict[str, int] = Factory(dict)
    inputs: dict[str, int] = Factory(dict)  # By names such as "trade_order.margin".
    dimensions: dict[str, Picks] = Factory(dict)


def keep_top(counts: Iterable[tuple[int, int]]) -> tuple[tuple[tuple[int, int], ...], int]:
    """The most picked entities, and the highest count that was left out."""
    ranked = sorted(counts, key=lambda pair: (-pair[1], pair[0]))
    return tuple(ranked[:TOP_KEPT]), ranked[TOP_KEPT][1] if len(ranked) > TOP_KEPT else 0


def merge_observed(parts: Iterable[Observed]) -> Observed:
    by_type: Counter[str] = Counter()
    inputs: Counter[str] = Counter()
    dimensions: dict[str, list[Picks]] = {}
    for part in parts:
        by_type.update(part.by_type)
        inputs.update(part.inputs)
        for name, picks in part.dimensions.items():
            dimensions.setdefault(name, []).append(picks)
    merged = {name: _merge_picks(picks) for name, picks in dimensions.items()}
    return Observed(dict(by_type), dict(inputs), merged)


def _merge_picks(parts: Sequence[Picks]) -> Picks:
    counts: Counter[int] = Counter()
    for part in parts:
        counts.update(dict(part.top))
    top, left_out = keep_top(counts.items())
    return Picks(
        picks=sum(part.picks for part in parts),
        hot=sum(part.hot for part in parts),
        burst_picks=sum(part.burst_picks for part in parts),
        burst_hot=sum(part.burst_hot for part in parts),
        by_rank=tuple(map(sum, zip_longest(*(part.by_rank for part in parts), fillvalue=0))),
        top=top,
        undercount=left_out + sum(part.undercount for part in parts),
    )
