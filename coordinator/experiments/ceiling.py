"""The ceiling mode: more and more sessions, each step on the restored baseline."""

from collections.abc import Mapping
from typing import Any

from coordinator.console import Console
from coordinator.experiments.search import judge_ceiling, next_step
from coordinator.experiments.series import timing
from coordinator.experiments.stepping import describe_climb, run_steps, show_steps
from coordinator.run.bench import Bench
from shared.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    return [
        describe_climb(pressure) + ("" if pressure.steps else " Then narrow in."),
        f"For each step, drop the tables and restore the baseline: {timing(pressure)}.",
    ]


def execute(bench: Bench) -> None:
    run_steps(bench, next_step, judge_ceiling, restores=lambda number: True)


def summarize(console: Console, receipt: Mapping[str, Any]) -> None:
    if steps := receipt.get("steps"):
        show_steps(console, sorted(steps, key=lambda step: step["concurrency"]))
        console.say(receipt["ceiling"]["summary"], "bold")
