"""The one loop over trials, and what else the modes of many windows share."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

from attrs import evolve

from coordinator.analysis.comparison.outcome import order_of, with_ratios
from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.experiments import Pair, SkippedTrial, Trial
from coordinator.evidence.window import WindowResult
from coordinator.report.terminal import speed_cells
from coordinator.scenario.derived import timing_phrase
from coordinator.scenario.model import PressureSettings
from shared.base.finding_codes import Code

Cell = TypeVar("Cell")


def run_rounds(
    orders: Iterable[Iterable[Cell]], run_trial: Callable[[int, Cell], Trial]
) -> Iterator[list[dict[Cell, Trial]]]:
    """Runs each round's cells in its order, and yields the rounds so far after every trial."""
    rounds: list[dict[Cell, Trial]] = []
    for number, order in enumerate(orders, 1):
        rounds.append({})
        for cell in order:
            rounds[-1][cell] = run_trial(number, cell)
            yield rounds


def run_pairs(count: int, run_trial: Callable[[int, str], Trial]) -> Iterator[list[Pair]]:
    """A pair is a round of the cells A and B."""
    for rounds in run_rounds(map(order_of, range(1, count + 1)), run_trial):
        pairs = (Pair(n, order_of(n), x.get("A"), x.get("B")) for n, x in enumerate(rounds, 1))
        yield [*map(with_ratios, pairs)]


def take_in(
    findings: FindingLog,
    console: Console,
    label: str,
    outcome: WindowResult | SkippedTrial,
    expected: Collection[str] = (),
) -> None:
    """Make a window's failures and warnings the run's, and say how it went."""
    found = (x for x in outcome.findings if x.severity != "note" and x.code not in expected)
    # The server's settings are those of every window, so once is enough.
    said = {x.text.partition(": ")[2] for x in findings.all if x.code == Code.NOT_DURABLE}
    found = (x for x in found if x.text not in said)
    findings.add(*(evolve(x, text=f"{label}: {x.text}") for x in found))
    if isinstance(outcome, WindowResult) and not outcome.failures:
        console.say(speed_sentence(label, outcome), "bold")
    else:
        console.say(f"{label} failed. {outcome.failures[0]}", "red")


def speed_sentence(label: str, window: WindowResult) -> str:
    if window.analytics and not window.declared_mix.has_built_in:
        return f"{label}: {window.analytics.queries_per_hour:,.0f} analytic queries an hour."
    return "{}: {} statements/s, p99 {} ms.".format(label, *speed_cells(window))


def timing(pressure: PressureSettings) -> str:
    return timing_phrase(pressure.warmup, pressure.duration)
