"""The table of a ceiling's or a ramp's steps, for the terminal and the report alike."""

from typing import NamedTuple

from coordinator.analysis.latency_limits import breaches
from coordinator.analysis.points import Point
from coordinator.evidence.experiments import CeilingRun, RampRun, SearchLimits
from coordinator.evidence.window import WindowResult


class StepRow(NamedTuple):
    step: WindowResult
    load: float  # Its sessions, or its rate in a search by rate.
    note: str  # Why it can't be the ceiling, or what to beware of.


def load_of(step: WindowResult, search: SearchLimits) -> float:
    return step.open_loop.rate if search.by == "rate" and step.open_loop else step.concurrency


def step_rows(result: CeilingRun | RampRun) -> list[StepRow]:
    """A ceiling's go by load, and a ramp's in the order run."""
    search = result.search
    aside = result.ceiling.set_aside if isinstance(result, CeilingRun) else []
    rows = [
        StepRow(step, load_of(step, search), _note(Point.of(step), search, step.window in aside))
        for step in result.steps
    ]
    return sorted(rows, key=lambda row: row.load) if isinstance(result, CeilingRun) else rows


def _note(point: Point, search: SearchLimits, is_set_aside: bool) -> str:
    if point.flaw:
        return "not valid"
    notes = [
        f"{x.limit.subject.removeprefix('the ')} past {x.limit.ms:g} ms"
        for x in breaches(point.latencies, search.latency)[:1]
    ]
    notes += ["rate not met"] * (search.by == "rate" and not point.paced)
    notes += ["not borne out"] * is_set_aside
    notes += ["limited by the driver"] * point.saturated
    return ", ".join(notes)
