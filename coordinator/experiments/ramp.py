"""The ramp mode: one step after another, on a world that each leaves to the next."""

from collections.abc import Iterator

from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ramp
from coordinator.evidence.experiments import RampRun
from coordinator.experiments.series import timing
from coordinator.experiments.stepping import describe_climb, run_steps, search_limits
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    return [
        *(["Drop the tables, and restore the baseline."] if pressure.restore else []),
        describe_climb(pressure),
        f"For each step, go on in the world as the last one left it: {timing(pressure)}.",
    ]


def execute(runner: WindowRunner) -> Iterator[RampRun]:
    restore, limits = runner.env.scenario.pressure.restore, search_limits(runner)
    writes = runner.env.scenario.pressure.declared_mix.writes
    for steps in run_steps(runner, limits, lambda number: restore and number == 1):
        evolved = writes or any(step.evolved for step in steps)
        yield RampRun(limits, steps, judge_ramp([*map(Point.of, steps)], limits), evolved)
