"""What a mode must offer, and the module that offers it for each."""

from collections.abc import Iterator
from typing import Protocol, assert_never

from coordinator.evidence.experiments import RunResult
from coordinator.experiments import ceiling, compare, fixed, ramp
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Mode, Scenario


class Experiment(Protocol):
    def describe(self, scenario: Scenario) -> list[str]:
        """For a dry run."""

    def execute(self, runner: WindowRunner) -> Iterator[RunResult]:
        """Yields the result so far, whenever that is worth keeping."""


def experiment_for(mode: Mode) -> Experiment:
    match mode:
        case "fixed" | "manual":
            return fixed
        case "ceiling":
            return ceiling
        case "ramp":
            return ramp
        case "compare":
            return compare
        case _:
            assert_never(mode)
