"""The loop over trials, with made-up windows in place of runs."""

from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.attempt.console import Console
from coordinator.compare.sides import Side, Sides
from coordinator.compare.trials import Trials
from coordinator.evidence.experiments import Trial
from coordinator.experiments.trials import run_pairs
from coordinator.scenario import workers
from shared.base.errors import Failure
from tests.support.conditions import scenario_of
from tests.support.receipts import window


def test_pairs_alternate_and_each_trial_is_yielded_as_it_ends():
    order = []

    def run_trial(number, side):
        order.append(f"{number}{side}")
        return Trial(window(qps=2000 if side == "B" else 1000))

    ratios = [[pair.ratio for pair in pairs] for pairs in run_pairs(2, run_trial)]
    assert order == ["1A", "1B", "2B", "2A"]
    assert ratios == [[None], [2], [2, None], [2, 2]]


class Scripted(Trials):
    """Only A prepares statements, unless it is told not to."""

    def __init__(self, fails_at=None):
        side = Side(None, scenario_of(), None, [])
        super().__init__(SimpleNamespace(pairs=2), Sides(side, side, False), None, Console())
        self.steps, self._fails_at = [], fails_at

    def _align_requests(self):
        self.steps.append("align")

    def _run_trial(self, number, letter):
        self.steps.append(f"{number}{letter}")
        if self.steps[-1] == self._fails_at:
            raise Failure("No.")
        prepared = self._prepared.get(letter, letter == "A")
        return window(topology=evolve(window().topology, prepared_statements=prepared))


def test_the_first_pair_is_run_again_if_only_one_side_prepared():
    trials = Scripted()
    trials.run(before_pair=lambda: trials.steps.append(f"keep{len(trials.pairs)}"))
    assert " ".join(trials.steps) == "keep0 align 1A 1B keep0 align 1A 1B keep1 align 2B 2A"
    assert [each.code for each in trials.findings] == ["text_statements"]
    assert [pair.a.window.topology.prepared_statements for pair in trials.pairs] == [False] * 2


def test_a_failed_trial_leaves_those_before_it():
    trials = Scripted(fails_at="2A")
    with pytest.raises(Failure):
        trials.run(before_pair=lambda: None)
    assert [(bool(x.a), bool(x.b)) for x in trials.pairs] == [(True, True), (False, True)]


@pytest.mark.parametrize(
    ("of_b", "given"),
    [
        (["pressure.concurrency=12"], [["6"], ["6"]]),
        (["fleet.local_workers=7"], [["7"], []]),
        (["fleet.local_workers=1"], [["1"], []]),
        (["fleet.listen=tcp://*:7000", "fleet.expect_workers=9"], [["4"], []]),
    ],
)
def test_a_side_that_names_no_workers_gets_as_many_as_the_other(monkeypatch, of_b, given):
    monkeypatch.setattr(workers, "usable_cores", lambda: 10)
    a, b = scenario_of(), scenario_of("target.url=mysql://u@db.example.com/t", *of_b)
    sides = Sides(Side(None, a, None, []), Side(None, b, None, []), False)
    trials, key = Trials(None, sides, None, Console()), "fleet.local_workers="
    options = map(trials._options, "AB", sides)
    assert [[x.removeprefix(key) for x in each if key in x] for each in options] == given
