"""What the modes of many windows share."""

from collections.abc import Collection

from attrs import evolve

from coordinator.attempt.environment import Environment
from coordinator.evidence.experiments import SkippedTrial
from coordinator.evidence.window import WindowResult
from coordinator.report.terminal import speed_cells
from coordinator.scenario.derived import timing_phrase
from coordinator.scenario.model import PressureSettings


def take_in(
    env: Environment,
    label: str,
    outcome: WindowResult | SkippedTrial,
    expected: Collection[str] = (),
) -> None:
    """Make a window's failures and warnings the run's, and say how it went."""
    found = (x for x in outcome.findings if x.severity != "note" and x.code not in expected)
    env.findings.add(*(evolve(x, text=f"{label}: {x.text}") for x in found))
    if isinstance(outcome, WindowResult) and not outcome.failures:
        env.console.say(
            "{}: {} statements/s, p99 {} ms.".format(label, *speed_cells(outcome)), "bold"
        )
    else:
        env.console.say(f"{label} failed. {outcome.failures[0]}", "red")


def timing(pressure: PressureSettings) -> str:
    return timing_phrase(pressure.warmup, pressure.duration)
