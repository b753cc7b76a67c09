"""The search for the highest open-loop rate that is sustained within the limits. No I/O."""

from collections.abc import Sequence

from coordinator.analysis.search.points import (
    Point,
    is_beyond,
    loads_of,
    set_aside,
    set_aside_sentence,
    to_repeat,
    unconfirmed,
)
from coordinator.analysis.verdict.driver import ADD_WORKERS
from coordinator.analysis.verdict.latency_limits import breaches
from coordinator.evidence.experiments import Ceiling, SearchLimits
from coordinator.scenario.model import MOST_STEPS
from shared.base.phrases import counted

FIRST_RATE = 100.0  # Without pressure.rate.
LOWEST_RATE = 5.0  # Below it, a short window has too few transactions to judge.
RESOLUTION = 1.05  # The search ends when a rate this much higher is not sustained.


class _Bounds:
    def __init__(self, points: Sequence[Point], limits: SearchLimits) -> None:
        self.loads = loads_of(points, limits)
        steps = [load.point for load in self.loads]
        self.flawed = next((x for x in steps if x.flaw), None)
        sustained = [x for x in steps if not (x.flaw or is_beyond(x, limits))]
        self.best = sustained[-1] if sustained else None
        above = steps[steps.index(self.best) + 1 :] if self.best else steps
        self.too_high = next((x for x in above if not x.flaw), None)


def next_rate(points: Sequence[Point], limits: SearchLimits) -> float | None:
    """Double or halve until the ceiling is enclosed, narrow in, and repeat both bounds."""
    bounds = _Bounds(points, limits)
    if bounds.flawed or len(points) >= MOST_STEPS:
        return None
    low, high = ((x and x.rate) or 0.0 for x in (bounds.best, bounds.too_high))
    if not high:
        return _rounded(2 * low) if low else limits.first_rate or FIRST_RATE
    if not low and high / 2 >= LOWEST_RATE:
        return _rounded(high / 2)
    if low and high > low * RESOLUTION:
        return _rounded((low + high) / 2)
    again = to_repeat(bounds.loads, [bounds.too_high, bounds.best])
    return again.rate if again else None


def _rounded(rate: float) -> float:
    return float(f"{rate:.3g}")


def judge_rate(points: Sequence[Point], limits: SearchLimits) -> Ceiling:
    bounds = _Bounds(points, limits)
    observed, limited_by, sentence = _conclusion(bounds, limits)
    if next_rate(points, limits):
        observed, limited_by, sentence = False, "unfinished", "The search did not finish."
    best, summary = bounds.best, f"No ceiling was observed. {sentence}"
    if best:
        told = f"{tokens(best.rate)}, which gave {best.qps:,.0f} statements/s"
        summary += f" The highest sustained rate was {told}."
        if observed:
            summary = f"The ceiling is {told}. {sentence}"
    aside = set_aside(bounds.loads, best, limits)
    return Ceiling(
        observed=observed,
        concurrency=best.concurrency if best else None,
        statement_qps=best.qps if best else None,
        p99_ms=best.p99_ms if best else None,
        knee_concurrency=None,
        limited_by=limited_by,
        summary=summary + set_aside_sentence(aside),
        rate=best.rate if best else None,
        step=best.step if best else None,
        confirmed=observed and not unconfirmed(bounds.loads, [best, bounds.too_high]),
        set_aside=aside,
        cost_per_million_transactions=best.cost if best else None,
    )


def _conclusion(bounds: _Bounds, limits: SearchLimits) -> tuple[bool, str, str]:
    if flawed := bounds.flawed:
        return False, "failure", f"Step {flawed.step} does not count. {flawed.flaw}"
    if not (high := bounds.too_high):
        return False, "unfinished", "The search did not finish."
    if high.saturated:
        return (
            False,
            "driver",
            f"The step at {tokens(high.rate)} was limited by the driver, not the database. "
            + ADD_WORKERS,
        )
    observed = bounds.best is not None
    for breach in breaches(high.latencies, limits.latency_limits)[:1]:
        return observed, breach.limit.key, f"At {tokens(high.rate)} {breach}."
    return (
        observed,
        "rate_not_met",
        f"With {counted(high.concurrency, 'session')}, {tokens(high.rate)} were not kept up with. "
        "If the server has room to spare, raise pressure.concurrency.",
    )


def tokens(rate: float | None) -> str:
    return f"{rate:,.10g} tokens/s"
