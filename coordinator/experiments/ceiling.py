"""The ceiling mode: more and more load, each step on the restored baseline."""

from collections.abc import Iterator

from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling
from coordinator.evidence.experiments import CeilingRun
from coordinator.experiments.series import timing
from coordinator.experiments.stepping import describe_climb, run_steps, search_limits
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    return [
        describe_climb(pressure)
        + ("" if pressure.steps else " Then narrow in, and repeat what decides."),
        f"For each step, drop the tables and restore the baseline: {timing(pressure)}.",
    ]


def execute(runner: WindowRunner) -> Iterator[CeilingRun]:
    limits = search_limits(runner)
    for steps in run_steps(runner, limits, restores=lambda number: True):
        yield CeilingRun(limits, steps, judge_ceiling([*map(Point.of, steps)], limits))
