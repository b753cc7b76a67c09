"""A window as a point of a search, and what the points at one load say together. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from attrs import Factory, evolve, frozen

from coordinator.analysis.verdict.cautions import rate_is_met
from coordinator.analysis.verdict.gaps import sleeps_of
from coordinator.analysis.verdict.latency_limits import breaches, latencies_of
from coordinator.evidence.experiments import SearchLimits
from coordinator.evidence.window import Latency, WindowResult
from coordinator.scenario.model import MOST_STEPS

AGREE_WITHIN = 1.10  # A step is borne out by another at its load that comes this close.
MOST_REPEATS = 3  # Steps at one load. The third breaks a tie.


@frozen
class Point:
    concurrency: int
    qps: float
    p99_ms: float
    saturated: bool = False
    paced: bool = False  # The database kept up with pressure.rate.
    flaw: str | None = None  # Why its figures do not count.
    rate: float | None = None  # Offered, in an open loop.
    latencies: dict[str, Latency] = Factory(dict)
    step: int = 0  # Its number in a search.
    cost: float | None = None  # Of a million transactions.

    @classmethod
    def of(cls, window: WindowResult) -> "Point":
        loop = window.open_loop
        rate = loop.rate if loop else None
        if flaw := flaw_of(window):
            return cls(window.concurrency, 0, 0, flaw=flaw, rate=rate)
        return cls(
            window.concurrency,
            window.qps,
            window.p99_ms,
            window.driver.saturated,
            loop is not None and rate_is_met(loop),
            rate=rate,
            latencies=latencies_of(window),
            cost=window.cost_per_million_transactions,
        )


def flaw_of(window: WindowResult) -> str | None:
    """A run outlives an outage or a lost worker, but its speed is then not the database's."""
    if window.failures:
        return window.failures[0]
    if sleeps_of(window):
        return "The coordinator's machine slept."
    if window.outages:
        return f"{window.outages[0].endpoint} had an outage."
    if lost := window.leases.lost_workers:
        return f"Worker {lost[0]} was lost."
    return None


@frozen
class Load:
    point: Point  # The step that stands for them all.
    steps: list[Point]
    is_confirmed: bool  # More steps at this load would not be asked for.


def is_beyond(point: Point, limits: SearchLimits) -> bool:
    unmet = limits.by == "rate" and not (point.paced or point.flaw)
    return unmet or bool(breaches(point.latencies, limits.latency_limits))


def loads_of(points: Sequence[Point], limits: SearchLimits) -> list[Load]:
    """The loads, lowest first. Each point gains its step's number."""
    groups = defaultdict(list)
    for number, point in enumerate(points, 1):
        load = (point.rate or 0) if limits.by == "rate" else point.concurrency
        groups[load].append(evolve(point, step=number))
    return [_load(groups[load], limits) for load in sorted(groups)]


def _load(steps: list[Point], limits: SearchLimits) -> Load:
    if flawed := next((step for step in steps if step.flaw), None):
        return Load(flawed, steps, is_confirmed=False)
    beyond = [step for step in steps if is_beyond(step, limits)]
    within = sorted((x for x in steps if x not in beyond), key=lambda x: x.qps, reverse=True)
    is_full = len(steps) >= MOST_REPEATS
    if len(beyond) >= len(within):
        # The fastest, so that no plateau is claimed where throughput grew past a latency limit.
        standing = beyond[0] if limits.by == "rate" else max(beyond, key=lambda x: x.qps)
        return Load(standing, steps, len(beyond) > 1)
    borne_out = [a for a, b in pairwise(within) if a.qps <= b.qps * AGREE_WITHIN]
    if borne_out:
        return Load(borne_out[0], steps, is_confirmed=True)
    return Load(within[len(within) // 2], steps, is_full)


def to_repeat(loads: Sequence[Load], deciding: Sequence[Point | None]) -> Point | None:
    """The first of the deciding steps that is not yet confirmed."""
    if sum(len(load.steps) for load in loads) >= MOST_STEPS:
        return None
    return next(iter(unconfirmed(loads, deciding)), None)


def unconfirmed(loads: Sequence[Load], deciding: Sequence[Point | None]) -> list[Point]:
    doubtful = [load.point for load in loads if not load.is_confirmed]
    return [point for point in deciding if point and point in doubtful]


def set_aside(loads: Sequence[Load], best: Point | None, limits: SearchLimits) -> list[int]:
    """The steps that seem to beat the result, and that their repeats did not bear out."""

    def beats(step: Point) -> bool:
        if best is None:
            return True
        return (step.rate or 0) > (best.rate or 0) if limits.by == "rate" else step.qps > best.qps

    return sorted(
        step.step
        for load in loads
        for step in load.steps
        if not (load.point.flaw or is_beyond(step, limits)) and beats(step)
    )


def set_aside_sentence(steps: Sequence[int]) -> str:
    """With a leading space, unless it is empty."""
    if not steps:
        return ""
    which = f"Step {steps[0]}" if len(steps) == 1 else f"Steps {', '.join(map(str, steps))}"
    return f" {which} did better, but repeats at the same load did not bear that out."
