"""The ramp mode: one step after another, on a world that each leaves to the next."""

from collections.abc import Mapping
from typing import Any

from coordinator.console import Console
from coordinator.experiments.search import judge_ramp, next_climb
from coordinator.experiments.series import timing
from coordinator.experiments.stepping import describe_climb, run_steps, show_steps
from coordinator.run.bench import Bench
from shared.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    return [
        *(["Drop the tables, and restore the baseline."] if pressure.restore else []),
        describe_climb(pressure),
        f"For each step, go on in the world as the last one left it: {timing(pressure)}.",
    ]


def execute(bench: Bench) -> None:
    restore = bench.context.scenario.pressure.restore
    bench.context.receipt["evolved"] = True
    run_steps(bench, next_climb, judge_ramp, restores=lambda number: restore and number == 1)


def summarize(console: Console, receipt: Mapping[str, Any]) -> None:
    if steps := receipt.get("steps"):
        show_steps(console, steps)
        console.say(receipt["ramp"]["summary"], "bold")
