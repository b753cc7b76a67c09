"""A sparse histogram with HDR buckets, which is cheap to send and to add up."""

import math
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shared.wire import Packed

SIGNIFICANT_BITS = 8  # A bucket is at most 1/128 of its value wide.
_MOST_PARTS = 64
_WIDTHS = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}

Buckets = NDArray[np.int64]  # Two rows: each bucket's upper end in microseconds, and its count.


class Histogram(Packed):
    """The coordinator adds ten for each worker each second, so they are merged many at a time."""

    def __init__(self, parts: Sequence[Buckets] = (), max_us: int = 0) -> None:
        self._parts = list(parts)
        self.max_us = max_us

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Self:
        if not seconds:
            return cls()
        micros = np.maximum(np.array(seconds) * 1e6, 0).astype(np.int64)
        bit_lengths = np.frexp(micros)[1].astype(np.int64)
        # Rounded up, so that no percentile looks better than it was.
        tops = micros | ((1 << bit_lengths) - 1) >> SIGNIFICANT_BITS
        return cls([np.array(np.unique(tops, return_counts=True))], int(micros.max()))

    def pack(self) -> Any:
        """The largest value, the bytes in a number, and the buckets in base64."""
        if not self._parts:
            return None
        buckets = self._buckets()
        width = np.min_scalar_type(buckets.max()).itemsize
        return self.max_us, width, b64encode(buckets.astype(_WIDTHS[width]).tobytes()).decode()

    @classmethod
    def unpack(cls, raw: Any) -> Self:
        if raw is None:
            return cls()
        max_us, width, text = raw
        numbers = np.frombuffer(b64decode(text), _WIDTHS[width])
        if not numbers.size:
            raise ValueError("no buckets")
        return cls([numbers.reshape(2, -1).astype(np.int64)], int(max_us))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Histogram) and bool(self.pack() == other.pack())

    def add(self, other: "Histogram") -> None:
        self._parts += other._parts
        self.max_us = max(self.max_us, other.max_us)
        if len(self._parts) > _MOST_PARTS:
            self._buckets()

    def percentile_ms(self, percent: float) -> float | None:
        if not self._parts:
            return None
        tops, counts = self._buckets()
        reached = counts.cumsum()
        place = np.argmax(reached >= math.ceil(int(reached[-1]) * percent / 100))
        return min(int(tops[place]), self.max_us) / 1000

    def summary_ms(self) -> dict[str, float | str | None]:
        if not self._parts:
            empty = dict.fromkeys(("p50", "p90", "p99", "max"))
            return {**empty, "reason": "no such transaction ended in the window"}
        percentiles = {f"p{percent}": self.percentile_ms(percent) for percent in (50, 90, 99)}
        return {**percentiles, "max": self.max_us / 1000}

    def _buckets(self) -> Buckets:
        """Merges the parts into one, in rising order."""
        if len(self._parts) > 1:
            tops, counts = np.concatenate(self._parts, axis=1)
            order = tops.argsort()
            tops = tops[order]
            firsts = np.flatnonzero(np.append(True, tops[1:] != tops[:-1]))
            self._parts = [np.array([tops[firsts], np.add.reduceat(counts[order], firsts)])]
        return self._parts[0]
