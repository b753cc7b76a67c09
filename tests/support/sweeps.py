"""Sweeps of a model database, through the real loop over trials."""

from itertools import count, islice

from attrs import evolve

from coordinator.analysis.sweep import plan
from coordinator.analysis.sweep.outcome import judge_sweep
from coordinator.evidence.experiments import Round, SweepRun, Trial
from coordinator.experiments.trials import run_pairs, run_rounds
from tests.support.conditions import scenario_of


def settings_of(*options):
    return scenario_of("pressure.mode=sweep", *options).sweep


def swept(settings, model, most_trials=10_000):
    """`model` gives a window, from a cell's variant and the number of earlier trials."""
    numbers, orders = count(), plan.orders_of(settings)

    def trial(variant):
        number = next(numbers)
        return Trial(evolve(model(variant, number), window=number + 1))

    *_, done = islice(run_rounds(orders, lambda _, at: trial(settings.cells[at])), most_trials)
    rounds = [Round(n + 1, orders[n], [*each.values()]) for n, each in enumerate(done)]
    left, pairs = most_trials - sum(map(len, done)), []
    if left and (sides := plan.confirming(settings, judge_sweep(settings, rounds, []).best)):
        of_side = {"A": sides.a, "B": sides.b}
        loop = run_pairs(plan.CONFIRMING_PAIRS, lambda _, side: trial(of_side[side]))
        *_, pairs = islice(loop, left)
    return SweepRun(rounds, pairs, judge_sweep(settings, rounds, pairs))
