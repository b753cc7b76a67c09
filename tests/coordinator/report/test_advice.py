"""The sweep that a cause's cure suggests."""

import shlex

import pytest
from attrs import evolve

from coordinator.analysis.sweep.plan import cells_of
from coordinator.evidence.observation import Diagnosis, ServerActivity, Tuning
from coordinator.report.advice import as_options, sweep_for
from coordinator.report.evidence import read_evidence
from tests.support.conditions import scenario_of
from tests.support.receipts import KEPT, window

SESSIONS = Tuning("scenario", "pressure.concurrency", 8, [16, 32])
WARMUP = Tuning("scenario", "pressure.warmup", 0.5, [60])


@pytest.fixture
def advised():
    evidence = read_evidence(KEPT[-1] / "runs/0001")

    def advised(tuning, *options, sessions=8, code="any", activity=None, **changes):
        """The scenario with the advice pasted after its options, if there is any."""
        given = evolve(evidence, scenario=scenario_of(*options), **changes)
        measured = window(sessions, server_activity=activity)
        keys = sweep_for(given, measured, Diagnosis(code, "", tuning=tuning))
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


def test_a_servers_size_becomes_a_global_variable(advised):
    pool = Tuning("server", "innodb_buffer_pool_size", 8 * 2**20, [2**27, 2**30])
    sweep = advised(pool, "target.global.innodb_buffer_pool_size=8M").sweep
    assert [x.name.split()[-1] for x in cells_of(sweep)] == ["8M", "128M", "1G"]


@pytest.mark.parametrize(("warmup", "due"), [(0, 3), (30, 30)])
def test_a_larger_cache_gets_the_time_to_fill(advised, warmup, due):
    """At 640 pages a second, three times the world's 10M is read in three seconds."""
    pool = Tuning("server", "innodb_buffer_pool_size", 8 * 2**20, [2**27])
    activity = ServerActivity(seconds=10, buffer_pool_misses=6400)
    found = advised(pool, f"pressure.warmup={warmup}", code="buffer_pool", activity=activity)
    assert found.pressure.warmup == due


def test_there_is_none_that_could_not_run(advised):
    assert not advised(None)
    assert not advised(SESSIONS, prepared=None)  # An attached attempt cannot restore.
    assert not advised(SESSIONS, "pressure.mode=compare")
