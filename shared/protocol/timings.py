"""What a worker has timed of single statements, in the measured seconds so far."""

from collections.abc import Sequence

import numpy as np
from attrs import Factory, frozen

from shared.protocol.latency import Histogram

_LEADING_BITS = 5  # A report has over a hundred histograms, so times are rounded by up to 3%.


def coarse_histogram(seconds: Sequence[float]) -> Histogram:
    fractions, exponents = np.frexp(np.array(seconds))
    steps = np.round(fractions * 2**_LEADING_BITS)
    return Histogram.of(np.ldexp(steps, exponents - _LEADING_BITS))


@frozen
class Timings:
    counts: dict[str, tuple[int, int]] = Factory(dict)  # All executions and their rows, by id.
    statements: dict[str, Histogram] = Factory(dict)  # The server's time for a sample of them.
    commits: Histogram = Factory(Histogram)  # Every COMMIT, with its transit.
    transit: Histogram = Factory(Histogram)  # What sampled trips spent outside the server.
    round_trips: Histogram = Factory(Histogram)  # Of a statement that does nothing.
    fastest_round_trip_s: float | None = None  # Also before the start, when nothing is busy.
    trips: int = 0
    selects: int = 0  # Those that fetched the times, which the server counts as statements.
    examples: dict[str, str] = Factory(dict)  # SQL with real inputs. Only in the last report.
