"""A sweep's order and its result, worked out again."""

from collections.abc import Iterator

from coordinator.analysis.comparison.outcome import order_of
from coordinator.analysis.sweep import plan
from coordinator.analysis.sweep.outcome import sweep_findings
from coordinator.evidence.codec import document_of
from coordinator.evidence.experiments import Sweep, SweepRun, Trial
from coordinator.evidence.window import WindowResult
from coordinator.guard.checks import Unsound, require_same
from coordinator.guard.run.readings import differences
from coordinator.scenario.model import SweepSettings, Variant

_PLAN = "the run's scenario"
_WORDS = {"summary", "reasons", "name", "a_name", "b_name", "labels", "past_limit", "past_limits"}


def planned_trials(
    result: SweepRun, settings: SweepSettings
) -> Iterator[tuple[WindowResult, Variant]]:
    """Each window with what it should have run, in order. None may be missing or out of turn."""
    orders, sides = plan.orders_of(settings), plan.confirming(settings, result.sweep.best)
    require_same("The number of rounds", len(result.rounds), len(orders), _PLAN)
    for number, (stated, order) in enumerate(zip(result.rounds, orders, strict=True), 1):
        require_same(f"The number of round {number}", stated.number, number, "its place")
        require_same(f"The order of round {number}", stated.order, order, "its place")
        require_same(
            f"The number of trials in round {number}", len(stated.trials), len(order), _PLAN
        )
        for at, trial in stated.by_cell():
            yield _window(trial, f"Round {number}"), settings.cells[at]
    due = plan.CONFIRMING_PAIRS if sides else 0
    require_same("The number of pairs", len(result.pairs), due, _PLAN)
    for number, pair in enumerate(result.pairs, 1):
        assert sides, "pairs are due"
        require_same(f"The number of pair {number}", pair.number, number, "its place")
        require_same(f"The order of pair {number}", pair.order, order_of(number), "its place")
        trials = {"A": (pair.a, sides.a), "B": (pair.b, sides.b)}
        for of_side, side in (trials[letter] for letter in pair.order):
            yield _window(of_side, f"Pair {number}"), side


def _window(trial: Trial | None, where: str) -> WindowResult:
    if not (trial and trial.window):
        raise Unsound(f"{where} lacks a trial.")
    return trial.window


def require_same_sweep(given: Sweep, found: Sweep, settings: SweepSettings, is_ours: bool) -> None:
    """Another build may word the same result differently."""
    for path, stated, due in differences("sweep", document_of(given), document_of(found)):
        is_text = isinstance(stated, str) and isinstance(due, str)
        if is_ours or not (is_text and path.rpartition(".")[2].partition("[")[0] in _WORDS):
            require_same(path, stated, due, "the windows")
    for each in sweep_findings(found, settings):
        raise Unsound(f"It claims a pass. {each.text}")
