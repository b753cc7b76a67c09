"""The ceiling and ramp modes. Each step of a ceiling is restored, and those of a ramp are not."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from attrs import evolve

from coordinator.analysis.search.plan import next_pressure, planned_limits
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.rate import tokens
from coordinator.analysis.search.sessions import judge_ceiling, judge_ramp, sessions
from coordinator.analysis.verdict.latency_limits import limits_of, unmeasured_in_search
from coordinator.evidence.experiments import CeilingRun, RampRun, SearchLimits
from coordinator.evidence.findings import Finding, failure, warning
from coordinator.evidence.window import WindowResult
from coordinator.experiments.trials import take_in, timing
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import PressureSettings, Scenario
from coordinator.targets.preflight import session_problems
from shared.base.finding_codes import Code


def describe_ceiling(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    return [
        _describe_climb(pressure)
        + ("" if pressure.steps else " Then narrow in, and repeat what decides."),
        f"For each step, drop the tables and restore the baseline: {timing(pressure)}.",
    ]


def run_ceiling(runner: WindowRunner) -> Iterator[CeilingRun]:
    limits = _search_limits(runner)
    for steps in _run_steps(runner, limits, restores=lambda number: True):
        result = CeilingRun(limits, steps, judge_ceiling([*map(Point.of, steps)], limits))
        yield result
    runner.env.findings.add(*unmeasured_in_search(result))


def describe_ramp(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    return [
        *(["Drop the tables, and restore the baseline."] if pressure.restore else []),
        _describe_climb(pressure),
        f"For each step, go on in the world as the last one left it: {timing(pressure)}.",
    ]


def run_ramp(runner: WindowRunner) -> Iterator[RampRun]:
    restore, limits = runner.env.scenario.pressure.restore, _search_limits(runner)
    writes = runner.env.scenario.pressure.declared_mix.writes
    for steps in _run_steps(runner, limits, lambda number: restore and number == 1):
        evolved = writes or any(step.evolved for step in steps)
        result = RampRun(limits, steps, judge_ramp([*map(Point.of, steps)], limits), evolved)
        yield result
    runner.env.findings.add(*unmeasured_in_search(result))


def _describe_climb(pressure: PressureSettings) -> str:
    if pressure.searches_rate:
        climb = (
            f"Offer {tokens(planned_limits(pressure).first_rate)} to "
            f"{sessions(pressure.concurrency)}, and double the rate until it is not sustained."
        )
    elif pressure.steps:
        steps = ", ".join(str(step) for step in pressure.steps if step <= pressure.max_concurrency)
        climb = f"Run steps of {steps} sessions."
    else:
        climb = (
            f"Double the sessions from 1, to at most {pressure.max_concurrency}, until throughput "
            "stops growing."
        )
    passes = " or ".join(f"{x.subject} passes {x.ms:g} ms" for x in limits_of(pressure))
    return f"{climb} Climb no further once {passes}." if passes else climb


def _run_steps(
    runner: WindowRunner, limits: SearchLimits, restores: Callable[[int], bool]
) -> Iterator[list[WindowResult]]:
    """Yields the steps so far: before the first, and after each."""
    env, scenario = runner.env, runner.env.scenario
    steps: list[WindowResult] = []
    yield []
    while settings := next_pressure(steps, scenario.pressure, limits):
        number = len(steps) + 1
        load = tokens(settings.rate) if settings.searches_rate else sessions(settings.concurrency)
        label = f"Step {number} ({load})"
        env.console.say(f"{label} begins.")
        # The minimum is asked of the best step: the first few are slow by design.
        settings = evolve(settings, min_statement_qps=None)
        steps.append(runner.measure(settings, scenario.target.session, restore=restores(number)))
        # A search by rate overloads the server on purpose.
        expected = [Code.RATE_NOT_MET] if settings.searches_rate else []
        take_in(env.findings, env.console, label, steps[-1], expected)
        yield list(steps)
    env.findings.add(*_findings_of_all(steps, scenario.pressure.min_statement_qps or 0))


def _findings_of_all(steps: Sequence[WindowResult], minimum: float) -> Iterator[Finding]:
    if (best := max(step.qps for step in steps)) < minimum:
        yield failure(
            Code.TOO_SLOW,
            f"The best step's {best:,.1f} statements a second is below the required "
            f"{minimum:,.0f}.",
        )
    as_text = [step.concurrency for step in steps if not step.topology.prepared_statements]
    if 0 < len(as_text) < len(steps):
        yield warning(
            Code.STATEMENT_FORMS_DIFFER,
            f"From {sessions(min(as_text))} up, statements went as text, since the server's "
            "max_prepared_stmt_count was too low, so the steps are not all alike. Raise it, or "
            "set pressure.prepared_statements to false.",
        )


def _search_limits(runner: WindowRunner) -> SearchLimits:
    scenario = runner.env.scenario
    pressure = scenario.pressure

    def problems(concurrency: int) -> list[str]:
        return session_problems(scenario, runner.target, concurrency, runner.workers)

    most, problem = pressure.max_concurrency, None
    # Given steps were checked before the run began, and so was the first of a doubling.
    if pressure.steps_sessions and not pressure.steps and problems(most):
        most = bisect_left(range(most), True, lo=2, key=lambda n: bool(problems(n))) - 1
        problem = problems(most + 1)[0]
    return evolve(planned_limits(pressure), most_sessions=most, sessions_problem=problem)
