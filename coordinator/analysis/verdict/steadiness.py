"""Whether a window's throughput had a trend, beyond what its own noise explains. No I/O."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from coordinator.evidence.findings import Finding, warning
from coordinator.evidence.window import Steadiness, Stretch, WindowResult
from shared.base.finding_codes import Code

FEWEST_SECONDS = 10
MOST_DRIFT = 0.1
# A short window cannot tell a slow wave of noise from a trend, so it is allowed more.
LONG_S, MOST_DRIFT_IF_SHORT = 180, 0.2
# Neighbouring seconds are alike, so noise is measured between the means of long batches.
BATCHES, LEAST_T = 5, 4.5
SPANS, LEAST_DEVIATIONS = 8, 7
_DEVIATIONS_IN_A_MAD = 1.4826

Series = NDArray[np.float64]


def steadiness(
    statements: Sequence[float], length_s: float, steered: Sequence[Stretch]
) -> Steadiness:
    """`statements` has a count for each measured second, of which the last may be a part."""
    series = np.array(statements[: int(length_s)], dtype=np.float64)
    if len({(each.concurrency, each.rate, each.paused) for each in steered}) > 1:
        return Steadiness(None, None, "the pressure was changed during the window")
    if len(series) < FEWEST_SECONDS:
        return Steadiness(None, None, f"a trend takes at least {FEWEST_SECONDS} s to show")
    if not series.any():
        return Steadiness(None, None, "no statement ended in the window")
    change = _slope(series) * len(series)
    drift = round(change / float(series.mean()), 4) + 0.0  # Never -0.0.
    allowed = min(MOST_DRIFT * max(1, LONG_S / len(series)) ** 0.5, MOST_DRIFT_IF_SHORT)
    if abs(drift) <= allowed:
        return Steadiness(drift, True)
    if _follows_a_line(series) or _outgrows_its_steps(series, change):
        return Steadiness(drift, False)
    return Steadiness(drift, None, "the drift is large, but the noise may explain it")


def _centred(count: int) -> Series:
    return np.arange(count, dtype=np.float64) - (count - 1) / 2


def _slope(series: Series) -> float:
    times = _centred(len(series))
    return float((times * series).sum() / (times**2).sum())


def _follows_a_line(series: Series) -> bool:
    """A t-test of the slope through the batches' means. It finds a gradual trend in much noise."""
    means = np.array([batch.mean() for batch in np.array_split(series, BATCHES)])
    times, slope = _centred(BATCHES), _slope(means)
    variance = ((means - means.mean() - slope * times) ** 2).sum() / (BATCHES - 2)
    return bool(abs(slope) > LEAST_T * np.sqrt(variance / (times**2).sum()))


def _outgrows_its_steps(series: Series, change: float) -> bool:
    """It finds a sudden change, which the t-test takes for noise, and medians do not."""
    span = len(series) // SPANS
    sums = np.append(0, series.cumsum())
    means = (sums[span:] - sums[:-span]) / span
    steps = means[span:] - means[:-span]
    deviation = _DEVIATIONS_IN_A_MAD * np.median(abs(steps - np.median(steps)))
    return bool(abs(change) > LEAST_DEVIATIONS * deviation)


def trend_findings(window: WindowResult) -> Iterator[Finding]:
    if not (window.steady and window.steady.is_steady is False):
        return
    drift = window.steady.drift or 0
    if window.stalls or window.outages or window.events or window.leases.lost_workers:
        advice = "A stall, an outage, an event or a lost worker in the window may be why."
    elif drift > 0:
        advice = "Lengthen pressure.warmup, so that the rise is over when the window begins."
    else:
        advice = "The mean may not last. A longer window shows where it settles."
    amount = f"{abs(drift):.0%} of" if abs(drift) <= 1 else "more than"
    yield warning(
        Code.NOT_STEADY,
        f"Throughput {'rose' if drift > 0 else 'fell'} by {amount} its mean over the "
        f"window, which is beyond its noise. {advice}",
    )
