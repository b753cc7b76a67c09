"""Each mode's loop over windows. That of fixed and manual has only one, and stands here."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, assert_never

from coordinator.analysis.verdict.latency_limits import limit_findings, limits_of
from coordinator.evidence.experiments import RunResult
from coordinator.evidence.window import WindowResult
from coordinator.experiments import compare, stepping, sweep
from coordinator.experiments.trials import timing
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Mode, Scenario


class Experiment(NamedTuple):
    describe: Callable[[Scenario], list[str]]  # For a dry run.
    execute: Callable[[WindowRunner], Iterator[RunResult]]  # Yields each result worth keeping.


def experiment_for(mode: Mode) -> Experiment:
    match mode:
        case "fixed" | "manual":
            return Experiment(_describe_fixed, _run_fixed)
        case "ceiling":
            return Experiment(stepping.describe_ceiling, stepping.run_ceiling)
        case "ramp":
            return Experiment(stepping.describe_ramp, stepping.run_ramp)
        case "compare":
            return Experiment(compare.describe, compare.execute)
        case "sweep":
            return Experiment(sweep.describe, sweep.execute)
        case _:
            assert_never(mode)


def _describe_fixed(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    restore = ["Drop the tables, and restore the baseline."] if pressure.restore else []
    pace = f"{pressure.rate:g} tokens a second" if pressure.rate else "full speed"
    pace = "the pace of their think time" if pressure.think_time else pace
    return [
        *restore,
        f"Run {pressure.concurrency} sessions at {pace}: {timing(pressure)}.",
        *(f"Fail if {x.subject} passes {x.ms:g} ms." for x in limits_of(pressure)),
    ]


def _run_fixed(runner: WindowRunner) -> Iterator[WindowResult]:
    scenario = runner.env.scenario
    pressure = scenario.pressure
    result = runner.measure(pressure, scenario.target.session, restore=pressure.restore)
    runner.env.findings.add(*result.findings, *limit_findings(result, pressure))
    yield result
