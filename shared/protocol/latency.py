"""A sparse histogram with HDR buckets, which is cheap to send and to add up."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Self

import numpy as np
from attrs import Factory, define
from numpy.typing import NDArray

SIGNIFICANT_BITS = 8  # A bucket is at most 1/128 of its value wide.
_BUCKETS_IN_A_DOUBLING = 1 << (SIGNIFICANT_BITS - 1)
_MOST_PARTS = 256
_ENTRY = np.dtype("<i8")  # A bucket's count, and in the low bits its number.
_NUMBER_BITS = 13


@define(eq=False)
class Histogram:
    """The coordinator adds ten for each worker each second, so they are merged many at a time."""

    parts: list[bytes] = Factory(list)  # Each holds the entries of its buckets that have a count.
    max_us: int = 0

    def __attrs_post_init__(self) -> None:
        for part in self.parts:
            if not part or len(part) % _ENTRY.itemsize:
                raise ValueError("no whole buckets")

    @classmethod
    def of(cls, seconds: Sequence[float] | NDArray[np.float64]) -> Self:
        if not len(seconds):
            return cls()
        micros = np.maximum(np.array(seconds) * 1e6, 0).astype(np.int64)
        doublings = np.maximum(np.frexp(micros)[1] - SIGNIFICANT_BITS, 0)
        numbers = doublings * _BUCKETS_IN_A_DOUBLING + (micros >> doublings)
        return cls([_part_of(np.bincount(numbers))], int(micros.max()))

    @classmethod
    def of_counts(
        cls, longer_than: Callable[[NDArray[np.float64]], NDArray[np.int64]], max_s: float
    ) -> Self:
        """A histogram of too many values to list. `longer_than` counts those above each time."""
        counts = -np.diff(longer_than(np.append(-1.0, _tops_s())))
        return cls([_part_of(counts)], int(max_s * 1e6)) if counts.any() else cls()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Histogram)
            and self.max_us == other.max_us
            and np.array_equal(self._counts(), other._counts())
        )

    def add(self, other: "Histogram") -> None:
        if other.parts:
            self.parts += other.parts
            self.max_us = max(self.max_us, other.max_us)
            if len(self.parts) > _MOST_PARTS:
                self._counts()

    def count(self) -> int:
        return int(self._counts().sum()) if self.parts else 0

    def percentile_ms(self, percent: float) -> float | None:
        return self.percentiles_ms(percent)[0] if self.parts else None

    def percentiles_ms(self, *percents: float) -> list[float]:
        """Of a histogram that is not empty."""
        reached = self._counts().cumsum()
        # 99.9 is no exact float.
        ranks = [math.ceil(round(int(reached[-1]) * percent / 100, 4)) for percent in percents]
        numbers = reached.searchsorted(ranks).tolist()
        return [min(_top_us(number), self.max_us) / 1000 for number in numbers]

    def buckets(self) -> list[tuple[int, int]]:
        """The highest microsecond and the count of each bucket that has one."""
        counts = self._counts()
        return [(_top_us(number), int(counts[number])) for number in counts.nonzero()[0].tolist()]

    def counts_within(self, bounds_s: Sequence[float]) -> list[int]:
        """How many took no longer than each bound. A bucket across a bound counts as above it."""
        counts = self._counts()
        ends = _tops_s()[: len(counts)].searchsorted(bounds_s, side="right")
        return [int(count) for count in np.append(0, counts.cumsum())[ends]]

    def total_s(self) -> float:
        """From the buckets' upper ends, so it is up to 1/128 too high."""
        counts = self._counts()
        return float((counts * _tops_s()[: len(counts)]).sum())

    def _counts(self) -> NDArray[np.int64]:
        """The counts, by the bucket's number. It also merges the parts into one."""
        entries = np.frombuffer(b"".join(self.parts), _ENTRY)
        numbers = entries & (2**_NUMBER_BITS - 1)
        counts = np.bincount(numbers, weights=entries >> _NUMBER_BITS).astype(np.int64)
        if len(self.parts) > 1:
            self.parts = [_part_of(counts)]
        return counts


def _part_of(counts: NDArray[np.int64]) -> bytes:
    numbers = np.flatnonzero(counts)
    return (counts[numbers] << _NUMBER_BITS | numbers).astype(_ENTRY).tobytes()


@cache
def _tops_s() -> NDArray[np.float64]:
    return np.array([_top_us(number) / 1e6 for number in range(2**_NUMBER_BITS)])


def _top_us(number: int) -> int:
    """A bucket's upper end, so that no percentile looks better than it was."""
    doublings = max(number // _BUCKETS_IN_A_DOUBLING - 1, 0)
    leading_bits = number - doublings * _BUCKETS_IN_A_DOUBLING
    return ((leading_bits + 1) << doublings) - 1
