"""The fixed and manual modes: one window, which in the second takes commands as it goes."""

from collections.abc import Iterator

from coordinator.analysis.verdict.latency_limits import limit_findings, limits_of
from coordinator.evidence.window import WindowResult
from coordinator.experiments.series import timing
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    restore = ["Drop the tables, and restore the baseline."] if pressure.restore else []
    pace = f"{pressure.rate:g} tokens a second" if pressure.rate else "full speed"
    pace = "the pace of their think time" if pressure.think_time else pace
    return [
        *restore,
        f"Run {pressure.concurrency} sessions at {pace}: {timing(pressure)}.",
        *(f"Fail if {x.subject} passes {x.ms:g} ms." for x in limits_of(pressure)),
    ]


def execute(runner: WindowRunner) -> Iterator[WindowResult]:
    scenario = runner.env.scenario
    pressure = scenario.pressure
    result = runner.measure(pressure, scenario.target.session, restore=pressure.restore)
    runner.env.findings.add(*result.findings, *limit_findings(result, pressure))
    yield result
