"""Geometric means of many cells, with one variance pooled over their logarithms."""

from collections.abc import Sequence
from math import exp, log, sqrt
from statistics import fmean

from coordinator.analysis.comparison.ratios import CONFIDENCE, critical_t


class PooledMeans:
    """A cell may have no sample, and is then asked nothing."""

    def __init__(self, samples: Sequence[Sequence[float]]) -> None:
        logs = {at: [*map(log, each)] for at, each in enumerate(samples) if each}
        self._counts = {at: len(each) for at, each in logs.items()}
        self._means = {at: fmean(each) for at, each in logs.items()}
        self._freedom = sum(self._counts.values()) - len(logs)
        squares = sum((x - self._means[at]) ** 2 for at, each in logs.items() for x in each)
        self._deviation = sqrt(squares / self._freedom) if self._freedom else 0.0

    def mean(self, cell: int) -> float:
        return exp(self._means[cell])

    def interval(self, cell: int) -> list[float] | None:
        """None if no cell was run twice."""
        if not self._freedom:
            return None
        margin = critical_t(self._freedom) * self._deviation / sqrt(self._counts[cell])
        return [exp(self._means[cell] - margin), exp(self._means[cell] + margin)]

    def near(self, best: int, others: Sequence[int]) -> list[int]:
        """Those that are not shown to be slower. The best is flattered, so Bonferroni's holds."""
        if not (self._freedom and others):
            return list(others)
        reach = critical_t(self._freedom, 1 - (1 - CONFIDENCE) / len(others)) * self._deviation
        return [
            cell
            for cell in others
            if self._means[best] - self._means[cell]
            <= reach * sqrt(1 / self._counts[best] + 1 / self._counts[cell])
        ]
