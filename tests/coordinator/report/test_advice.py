"""The sweep that a cause's cure suggests."""

import shlex

import pytest
from attrs import evolve

from coordinator.analysis.sweep.plan import cells_of
from coordinator.evidence.observation import Diagnosis, Tuning
from coordinator.report.advice import as_options, sweep_for
from coordinator.report.evidence import read_evidence
from tests.support.conditions import scenario_of
from tests.support.receipts import KEPT, window

SESSIONS = Tuning("scenario", "pressure.concurrency", 8, [16, 32])
WARMUP = Tuning("scenario", "pressure.warmup", 0.5, [60])


@pytest.fixture
def advised():
    evidence = read_evidence(KEPT[-1] / "runs/0001")

    def advised(tuning, *options, sessions=8, **changes):
        """The scenario with the advice pasted after its options, if there is any."""
        given = evolve(evidence, scenario=scenario_of(*options), **changes)
        keys = sweep_for(given, window(sessions), Diagnosis("any", "", tuning=tuning))
        return keys and scenario_of(*options, *shlex.split(as_options(keys))[1::2])

    return advised


def test_the_present_value_is_the_baseline_and_the_scenarios_own_axes_go(advised):
    own = ("sweep.vary.pressure.warmup=[1,2]", 'sweep.cases=[{name="a"},{name="b"}]')
    sweep = advised(SESSIONS, *own, "sweep.confirm=false").sweep
    assert [x.name for x in cells_of(sweep)] == ["8 sessions", "16 sessions", "32 sessions"]
    assert (sweep.confirm, sweep.restore) == (True, "once")


def test_it_repeats_the_window_in_which_the_cause_was_found(advised):
    of_a_step = advised(WARMUP, "pressure.mode=ramp", sessions=64).sweep
    assert [(x.pressure.concurrency, x.pressure.warmup) for x in of_a_step.cells] == [
        *((64, 0.5), (64, 60))
    ]
    assert of_a_step.restore == "each"
    assert advised(SESSIONS, "pressure.mode=manual").pressure.duration == 180


def test_there_is_none_that_could_not_run(advised):
    assert not advised(None)
    assert not advised(SESSIONS, prepared=None)  # An attached attempt cannot restore.
    assert not advised(SESSIONS, "pressure.mode=compare")
