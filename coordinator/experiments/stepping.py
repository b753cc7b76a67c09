"""Windows at one concurrency after another, for ceiling and ramp."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import asdict, evolve

from coordinator.console import Console
from coordinator.experiments.points import Point
from coordinator.experiments.search import Limits, sessions
from coordinator.experiments.series import cells, take_in
from coordinator.run.bench import Bench
from coordinator.targets.preflight import session_problems
from shared.scenario.model import PressureSettings

Steps = Sequence[Mapping[str, Any]]


def describe_climb(pressure: PressureSettings) -> str:
    if pressure.steps:
        steps = ", ".join(str(step) for step in pressure.steps if step <= pressure.max_concurrency)
        climb = f"Run steps of {steps} sessions."
    else:
        climb = (
            f"Double the sessions from 1, to at most {pressure.max_concurrency}, until throughput "
            "stops growing."
        )
    stop = (
        pressure.max_p99
        and f" Climb no further once the p99 passes {pressure.max_p99 * 1000:g} ms."
    )
    return climb + (stop or "")


def run_steps(
    bench: Bench,
    choose: Callable[[Sequence[Point], Limits], int | None],
    judge: Callable[[Steps, Mapping[str, Any]], dict[str, Any]],
    restores: Callable[[int], bool],
) -> None:
    """The receipt is whole after every step, with the judgement under the mode's name."""
    context, scenario = bench.context, bench.context.scenario
    pressure, limits = scenario.pressure, _limits(bench)
    steps: list[dict[str, Any]] = []
    context.receipt |= {"search": asdict(limits), "steps": steps}
    while True:
        context.receipt[pressure.mode] = judge(steps, asdict(limits))
        context.write_ahead()
        concurrency = choose([Point.of(step) for step in steps], limits)
        if concurrency is None:
            break
        number = len(steps) + 1
        label = f"Step {number} ({sessions(concurrency)})"
        context.console.say(f"{label} begins.")
        # The minimum is asked of the best step: the first few are slow by design.
        settings = evolve(pressure, concurrency=concurrency, min_statement_qps=None)
        steps.append(bench.measure(settings, scenario.target.session, restore=restores(number)))
        take_in(context, label, steps[-1])
    best = max(step["throughput"]["statement_qps"] for step in steps)
    if best < (pressure.min_statement_qps or 0):
        context.failures.append(
            f"The best step's {best:,.1f} statements a second is below the required "
            f"{pressure.min_statement_qps:,.0f}."
        )
    if as_text := _fell_back_to_text(steps):
        context.console.warn(
            f"From {sessions(as_text)} up, statements went as text, since the server's "
            "max_prepared_stmt_count was too low, so the steps are not all alike. Raise it, or "
            "set pressure.prepared_statements to false."
        )


def show_steps(console: Console, steps: Steps) -> None:
    console.table(
        ("step", "sessions", "statements/s", "p99 ms", "restored", "note"),
        [
            (
                str(step["window"]),
                f"{step['concurrency']:,}",
                *cells(step),
                "yes" if step["restored"] else "no",
                _note(Point.of(step)),
            )
            for step in steps
        ],
    )


def _note(point: Point) -> str:
    return "not valid" if point.flaw else "limited by the driver" if point.saturated else ""


def _fell_back_to_text(steps: Steps) -> int | None:
    as_text = [s["concurrency"] for s in steps if not s["topology"]["prepared_statements"]]
    return min(as_text) if 0 < len(as_text) < len(steps) else None


def _limits(bench: Bench) -> Limits:
    scenario = bench.context.scenario
    pressure = scenario.pressure

    def problems(concurrency: int) -> list[str]:
        return session_problems(scenario, bench.target, concurrency, bench.workers)

    most, problem = pressure.max_concurrency, None
    # Given steps were checked before the run began, and so was the first of a doubling.
    if not pressure.steps and problems(most):
        most = bisect_left(range(most), True, lo=2, key=lambda n: bool(problems(n))) - 1
        problem = problems(most + 1)[0]
    max_p99_ms = pressure.max_p99 and pressure.max_p99 * 1000
    return Limits(pressure.steps, max_p99_ms, pressure.max_concurrency, most, problem)
