"""The statistics and the verdict of a comparison, from its pairs alone. No I/O."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from attrs import evolve

from coordinator.analysis.points import flaw_of
from coordinator.evidence.experiments import Comparison, Pair

RESAMPLES = 10_000
SEED = 1
CONFIDENCE = 0.95
MOST_P99_RATIO = 1.05


def order_of(number: int) -> Literal["AB", "BA"]:
    """Pairs count from 1. ABBA cancels a steady drift, and any gain from going second."""
    return "AB" if number % 2 else "BA"


def with_ratios(pair: Pair) -> Pair:
    """B over A. There are none unless both trials are there, and valid."""
    if pair.a and pair.b and (a := pair.a.window) and (b := pair.b.window) and not _flaws(pair):
        return evolve(pair, ratio=b.qps / a.qps, p99_ratio=b.p99_ms / a.p99_ms)
    return evolve(pair, ratio=None, p99_ratio=None)


def median_and_interval(ratios: Sequence[float]) -> tuple[float, list[float]]:
    """The percentile bootstrap of the median. Lists of one length are resampled alike."""
    # Unlike numpy's newer generators, RandomState is promised never to change its stream.
    picks = np.random.RandomState(SEED).randint(
        len(ratios), size=(RESAMPLES, len(ratios)), dtype=np.int32
    )
    medians = np.median(np.array(ratios)[picks], axis=1)
    ends = np.quantile(medians, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(np.median(ratios)), [float(end) for end in ends]


def judge_comparison(pairs: Sequence[Pair], planned_pairs: int, min_gain: float) -> Comparison:
    valid = [pair for pair in map(with_ratios, pairs) if pair.ratio is not None]
    reasons = [flaw for pair in pairs for flaw in _flaws(pair)]
    if (finished := sum(bool(pair.a and pair.b) for pair in pairs)) != planned_pairs:
        reasons.append(f"{finished} of the {planned_pairs} pairs were run.")
    median = interval = p99_median = p99_interval = None
    ratios = "No pair is valid, so there is no ratio."
    if valid:
        median, interval = median_and_interval([each.ratio or 0 for each in valid])
        p99_median, p99_interval = median_and_interval([each.p99_ratio or 0 for each in valid])
        ratios = (
            f"B's throughput is {_told(median, interval)}, and its p99 is "
            f"{_told(p99_median, p99_interval)}."
        )
        if interval[0] <= 1 + min_gain:
            reasons.append(
                f"No gain is proved: the throughput ratio may be as low as {interval[0]:.3f}, "
                f"and must be above {1 + min_gain:g}."
            )
        if p99_interval[1] > MOST_P99_RATIO:
            reasons.append(
                f"B's p99 may be worse: the ratio may be as high as {p99_interval[1]:.3f}, and "
                f"must be at most {MOST_P99_RATIO:g}."
            )
    verdict: Literal["GO", "NO-GO"] = "NO-GO" if reasons else "GO"
    return Comparison(
        median_ratio=median,
        interval=interval,
        p99_median_ratio=p99_median,
        p99_interval=p99_interval,
        verdict=verdict,
        reasons=reasons,
        summary=f"{verdict}. {ratios}",
        planned_pairs=planned_pairs,
        valid_pairs=len(valid),
        min_gain=min_gain,
        max_p99_ratio=MOST_P99_RATIO,
        confidence=CONFIDENCE,
        resamples=RESAMPLES,
        seed=SEED,
    )


def _flaws(pair: Pair) -> list[str]:
    return [
        f"Trial {side} of pair {pair.number} is not valid. {flaw}"
        for side, trial in pair.trials()
        if (flaw := flaw_of(trial.window) if trial.window else trial.outcome.failures[0])
    ]


def _told(median: float, interval: Sequence[float]) -> str:
    return (
        f"{median:.3f} times A's ({CONFIDENCE:.0%} interval {interval[0]:.3f} to {interval[1]:.3f})"
    )
