"""Estimates of B over A, each with its interval: from pairs, or from two separate samples."""

from collections.abc import Sequence
from math import comb, exp, log, pi, sqrt, tan
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np

from coordinator.scenario.model import FEWEST_PAIRS

RESAMPLES = 10_000
SEED = 1
CONFIDENCE = 0.95
FEWEST_RUNS = 3  # On each side.


class Ratio(NamedTuple):
    value: float | None  # None without any sample.
    interval: list[float] | None  # None with too few.


def paired_ratio(ratios: Sequence[float]) -> Ratio:
    if len(ratios) < FEWEST_PAIRS:
        return Ratio(float(np.median(ratios)) if ratios else None, None)
    # Alone, the bootstrap is too narrow: with 13 pairs it misses the true ratio 9 times in 100.
    median, (low, high) = median_and_interval(ratios)
    lowest, highest = sign_test_interval(ratios)
    return Ratio(median, [min(low, lowest), max(high, highest)])


def sign_test_interval(ratios: Sequence[float]) -> tuple[float, float]:
    """The median's interval: order statistics, with Hettmansperger and Sheather's interpolation."""
    values, count = sorted(ratios), len(ratios)
    rank, coverage = 0, 1.0  # Of the interval from the rank-th lowest to the rank-th highest.
    while coverage - (step := 2 * comb(count, rank) / 2**count) >= CONFIDENCE:
        rank, coverage = rank + 1, coverage - step
    spare = (coverage - CONFIDENCE) / step
    inward = (count - rank) * spare / (rank + (count - 2 * rank) * spare)
    low, high = values[rank - 1], values[-rank]
    return low + inward * (values[rank] - low), high + inward * (values[-rank - 1] - high)


def median_and_interval(ratios: Sequence[float]) -> tuple[float, list[float]]:
    """The percentile bootstrap of the median. Lists of one length are resampled alike."""
    # Unlike numpy's newer generators, RandomState is promised never to change its stream.
    picks = np.random.RandomState(SEED).randint(
        len(ratios), size=(RESAMPLES, len(ratios)), dtype=np.int32
    )
    medians = np.median(np.array(ratios)[picks], axis=1)
    ends = np.quantile(medians, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(np.median(ratios)), [float(end) for end in ends]


def welch_ratio(a: Sequence[float], b: Sequence[float]) -> Ratio:
    """The ratio of the geometric means, with Welch's t interval on the logarithms."""
    logs = [log(each) for each in a], [log(each) for each in b]
    shift = fmean(logs[1]) - fmean(logs[0])
    if min(len(a), len(b)) < FEWEST_RUNS:
        return Ratio(exp(shift), None)
    of_a, of_b = (variance(side) / len(side) for side in logs)
    margin = 0.0
    if spread := of_a + of_b:
        freedom = spread**2 / (of_a**2 / (len(a) - 1) + of_b**2 / (len(b) - 1))
        margin = critical_t(freedom) * sqrt(spread)
    return Ratio(exp(shift), [exp(shift - margin), exp(shift + margin)])


def critical_t(freedom: float, confidence: float = CONFIDENCE) -> float:
    """Student's two-sided critical value, for degrees of freedom that need not be whole."""
    # With t = sqrt(freedom) * tan(angle), the density is cos(angle) ** (freedom - 1), to scale.
    edges = np.linspace(0, pi / 2, 4001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return sqrt(freedom) * tan(np.interp(confidence * mass[-1], mass, edges[1:]))
