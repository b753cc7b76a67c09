"""A scenario's search as the run and the guard both see it: its limits, and each next step."""

from collections.abc import Sequence

from attrs import evolve

from coordinator.analysis.search.points import Point
from coordinator.analysis.search.rate import FIRST_RATE, next_rate
from coordinator.analysis.search.sessions import next_climb, next_step
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.evidence.experiments import SearchLimits
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import PressureSettings
from coordinator.scenario.row_keys import ALL, by_type


def planned_limits(pressure: PressureSettings) -> SearchLimits:
    """Before the server's own limits on sessions are known."""
    max_p99 = by_type(pressure.max_p99).get(ALL)
    return SearchLimits(
        steps=pressure.steps,
        max_p99_ms=max_p99 and max_p99 * 1000,
        max_concurrency=pressure.max_concurrency,
        most_sessions=pressure.max_concurrency,
        latency_limits=limits_of(pressure),
        by="rate" if pressure.searches_rate else "sessions",
        first_rate=(pressure.rate or FIRST_RATE) if pressure.searches_rate else None,
    )


def next_pressure(
    steps: Sequence[WindowResult], pressure: PressureSettings, limits: SearchLimits
) -> PressureSettings | None:
    """The settings of a ceiling's or a ramp's next step, or None at its end."""
    points = [Point.of(step) for step in steps]
    if pressure.searches_rate:
        rate = next_rate(points, limits)
        return evolve(pressure, rate=rate) if rate else None
    concurrency = (next_step if pressure.mode == "ceiling" else next_climb)(points, limits)
    return evolve(pressure, concurrency=concurrency) if concurrency else None
