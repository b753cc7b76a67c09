"""The fixed mode: one window at one concurrency."""

from collections.abc import Iterator

from coordinator.evidence.window import WindowResult
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    restore = ["Drop the tables, and restore the baseline."] if pressure.restore else []
    pace = f"{pressure.rate:g} tokens a second" if pressure.rate else "full speed"
    return [
        *restore,
        f"Run {pressure.concurrency} sessions at {pace}: {pressure.warmup:g} s of warm-up, "
        f"then {pressure.duration:g} s measured.",
    ]


def execute(runner: WindowRunner) -> Iterator[WindowResult]:
    scenario = runner.env.scenario
    pressure = scenario.pressure
    result = runner.measure(pressure, scenario.target.session, restore=pressure.restore)
    runner.env.findings.add(*result.findings)
    yield result
