"""Which concurrency to try next, and what the steps so far show. No I/O."""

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
from coordinator.analysis.search.rate import judge_rate
from coordinator.analysis.verdict.driver import ADD_WORKERS
from coordinator.analysis.verdict.latency_limits import breaches
from coordinator.evidence.experiments import Ceiling, Ramp, SearchLimits
from shared.base.phrases import counted

GROWTH = 1.05  # A smaller gain is no growth.
WELL_BEYOND = 1.5  # So many times the sessions must bring no growth, to show a ceiling.
FLAT_STEPS = 2  # That end a climb. One could be noise.
RESOLUTION = 0.25  # Narrowing ends when neighbouring steps are within this share of each other.
LONGEST_SEARCH = 32  # Steps. Noise could keep a search narrowing for long.


class _Curve:
    def __init__(self, points: Sequence[Point], limits: SearchLimits) -> None:
        self.points = sorted(points, key=lambda point: point.concurrency)
        self.flawed = next((point for point in points if point.flaw), None)
        self.good = [p for p in self.points if not (p.flaw or is_beyond(p, limits))]
        # A step past a limit bounds nothing if a step with more sessions did better within it.
        above = self.peak.concurrency if self.good else 0
        self.too_slow = next(
            (p for p in self.points if p.concurrency > above and is_beyond(p, limits)), None
        )

    @property
    def peak(self) -> Point:
        return max(self.good, key=lambda point: point.qps)

    @property
    def knee(self) -> Point:
        """The fewest sessions from which there is no more growth."""
        return next(point for point in self.good if point.qps * GROWTH >= self.peak.qps)

    @property
    def plateau(self) -> list[Point]:
        """The steps that show that more sessions bring no more."""
        beyond = [p for p in self.points if p.concurrency >= WELL_BEYOND * self.knee.concurrency]
        grows = any(point.qps > self.knee.qps * GROWTH for point in self.points)
        return [] if grows else beyond

    @property
    def deciding(self) -> list[Point | None]:
        """The steps on which a ceiling rests alone. Two flat steps bear each other out."""
        if not self.good:
            return [self.too_slow]
        plateau = self.plateau
        return [self.too_slow, self.peak, plateau[0] if len(plateau) == 1 else None]


def next_climb(points: Sequence[Point], limits: SearchLimits) -> int | None:
    """The next of the given steps, or else the next doubling."""
    curve = _Curve(points, limits)
    if curve.flawed or curve.too_slow or (points and is_beyond(points[-1], limits)):
        return None
    if limits.steps:
        allowed = [step for step in limits.steps if step <= limits.most_sessions]
        return allowed[len(points)] if len(points) < len(allowed) else None
    if not points:
        return 1
    top = curve.points[-1].concurrency
    if len(curve.plateau) >= FLAT_STEPS or top >= limits.most_sessions:
        return None
    return min(2 * top, limits.most_sessions)


def next_step(points: Sequence[Point], limits: SearchLimits) -> int | None:
    """Climb, narrow in, and repeat the steps that decide. A repeat may reopen the search."""
    loads = loads_of(points, limits)
    standing = [load.point for load in loads]
    if step := next_climb(standing, limits):
        return step
    curve = _Curve(standing, limits)
    if curve.flawed:
        return None
    may_choose = not limits.steps and _conclusion(curve, limits)[0]
    step = _narrower(curve) if may_choose and len(points) < LONGEST_SEARCH else None
    if step:
        return step
    # A step that beat the peak is not set aside until a third has broken the tie.
    aside = set_aside(loads, curve.peak if curve.good else None, limits)
    disputed = [load.point for load in loads if any(x.step in aside for x in load.steps)]
    again = to_repeat(loads, [*disputed, *(curve.deciding if may_choose else [curve.too_slow])])
    return again.concurrency if again else None


def _narrower(curve: _Curve) -> int | None:
    """Halve the gaps below the knee and above the peak."""
    at = curve.points.index
    gaps = [at(curve.knee) - 1] if curve.plateau else []
    after_peak = curve.points[at(curve.peak) + 1 :][:1]
    # Between two steps of a flat stretch there is nothing to find.
    if any(p is curve.too_slow or p.qps * GROWTH < curve.peak.qps for p in after_peak):
        gaps.insert(0, at(curve.peak))
    for gap in gaps:
        low, high = curve.points[gap].concurrency, curve.points[gap + 1].concurrency
        if gap >= 0 and high - low > max(1, RESOLUTION * low):
            return (low + high) // 2
    return None


def judge_ceiling(points: Sequence[Point], limits: SearchLimits) -> Ceiling:
    if limits.by == "rate":
        return judge_rate(points, limits)
    loads = loads_of(points, limits)
    curve = _Curve([load.point for load in loads], limits)
    observed, limited_by, sentence = _conclusion(curve, limits)
    if next_climb(curve.points, limits):
        observed, limited_by, sentence = False, "unfinished", "The search did not finish."
    peak = curve.peak if curve.good else None
    if limited_by == "database":
        enough = curve.knee.qps * GROWTH
        if any(x.qps > enough and is_beyond(x, limits) for load in loads for x in load.steps):
            sentence = f"{sentence.removesuffix('.')} within the latency limits."
    if peak is None:
        summary = f"No ceiling was observed. {sentence}"
    else:
        best = f"{peak.qps:,.0f} statements/s at {sessions(peak.concurrency)}"
        opening = f"The ceiling is {best}." if observed else "No ceiling was observed."
        summary = f"{opening} {sentence}" + ("" if observed else f" The best step gave {best}.")
    confirmed = observed and not unconfirmed(loads, curve.deciding)
    if observed and not confirmed:
        summary += " Not every step that decides this was repeated."
    aside = set_aside(loads, peak, limits)
    return Ceiling(
        observed=observed,
        concurrency=peak.concurrency if peak else None,
        statement_qps=peak.qps if peak else None,
        p99_ms=peak.p99_ms if peak else None,
        knee_concurrency=curve.knee.concurrency if peak else None,
        limited_by=limited_by,
        summary=summary + set_aside_sentence(aside),
        rate=None,
        step=peak.step if peak else None,
        confirmed=confirmed,
        set_aside=aside,
        cost_per_million_transactions=peak.cost if peak else None,
    )


def _conclusion(curve: _Curve, limits: SearchLimits) -> tuple[bool, str, str]:
    """Whether a ceiling was observed, what set the limit, and a sentence."""
    if flawed := curve.flawed:
        where = sessions(flawed.concurrency)
        return False, "failure", f"The step at {where} does not count. {flawed.flaw}"
    slow = curve.too_slow
    plateau = curve.plateau if curve.good else []
    peak = [curve.peak] if curve.good else []
    evidence = plateau or ([slow] if slow else curve.points[-1:])
    if any(point.paced for point in peak) and (plateau or not slow):
        return False, "rate", "The database kept up with pressure.rate. Raise it, or leave it out."
    if evidence and (any(p.saturated for p in peak) or all(p.saturated for p in evidence)):
        saturated = next(point for point in peak + evidence if point.saturated)
        return (
            False,
            "driver",
            f"The step at {sessions(saturated.concurrency)} was limited by the driver, not the "
            f"database. {ADD_WORKERS}",
        )
    if plateau:
        return (
            True,
            "database",
            f"Throughput stops growing at {sessions(curve.knee.concurrency)}: no step up to "
            f"{plateau[-1].concurrency:,} gave over {GROWTH - 1:.0%} more.",
        )
    if slow:
        return bool(peak), *_past_limit(slow, limits)
    return False, *end_of_climb(limits)


def _past_limit(point: Point, limits: SearchLimits) -> tuple[str, str]:
    breach = breaches(point.latencies, limits.latency_limits)[0]
    return breach.limit.key, f"At {sessions(point.concurrency)} {breach}."


def end_of_climb(limits: SearchLimits) -> tuple[str, str]:
    """Why a climb ended that might have gone on."""
    if limits.steps and max(limits.steps) <= limits.most_sessions:
        return "steps", "Throughput had not levelled off by the last step. Add higher steps."
    stop = f"The climb could go no higher than {sessions(limits.most_sessions)}."
    if limits.sessions_problem:
        return "connections", f"{stop} {limits.sessions_problem}"
    return "max_concurrency", f"{stop} Raise pressure.max_concurrency."


def judge_ramp(points: Sequence[Point], limits: SearchLimits) -> Ramp:
    curve = _Curve(points, limits)
    if next_climb(points, limits):
        stopped_by, sentence = "unfinished", "The ramp did not finish."
    elif curve.flawed:
        _, stopped_by, sentence = _conclusion(curve, limits)
    elif points and is_beyond(points[-1], limits):
        stopped_by, sentence = _past_limit(points[-1], limits)
    elif len(points) == len(limits.steps):
        stopped_by, sentence = "steps", "Every step was run."
    elif curve.plateau and not limits.steps:
        stopped_by, sentence = "plateau", "Throughput stopped growing."
    else:
        stopped_by, sentence = end_of_climb(limits)
    caution = "The world evolved from step to step, so this is not a ceiling."
    return Ramp(stopped_by, f"{sentence} {caution}")


def sessions(count: int) -> str:
    return counted(count, "session")
