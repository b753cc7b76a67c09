"""A sparse histogram with HDR buckets, which is cheap to send and to add up."""

import math
from collections.abc import Sequence

from attrs import Factory, define

SIGNIFICANT_BITS = 8  # A bucket is at most 1/128 of its value wide.


@define
class Histogram:
    counts: dict[int, int] = Factory(dict)  # By the bucket's upper end, in microseconds.
    max_us: int = 0

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Histogram":
        counts: dict[int, int] = {}
        for value in seconds:
            micros = int(value * 1e6)
            # Rounded up, so that no percentile looks better than it was.
            top = micros | ((1 << micros.bit_length()) - 1) >> SIGNIFICANT_BITS
            counts[top] = counts.get(top, 0) + 1
        return cls(counts, int(max(seconds, default=0) * 1e6))

    def add(self, other: "Histogram") -> None:
        counts = self.counts
        for top, count in other.counts.items():
            counts[top] = counts.get(top, 0) + count
        self.max_us = max(self.max_us, other.max_us)

    def percentile_ms(self, percent: float) -> float | None:
        left = math.ceil(sum(self.counts.values()) * percent / 100)
        for top in sorted(self.counts):
            left -= self.counts[top]
            if left <= 0:
                return min(top, self.max_us) / 1000
        return None

    def summary_ms(self) -> dict[str, float | str | None]:
        if not self.counts:
            empty = dict.fromkeys(("p50", "p90", "p99", "max"))
            return {**empty, "reason": "no such transaction ended in the window"}
        percentiles = {f"p{percent}": self.percentile_ms(percent) for percent in (50, 90, 99)}
        return {**percentiles, "max": self.max_us / 1000}
