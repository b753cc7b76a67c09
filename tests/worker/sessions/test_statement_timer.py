"""Timing changes no result, and puts the time on the statement that took it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.marks import on_every_server
from tests.worker.sessions.bank import BALANCE, deposit, job_of, statement
from worker.sessions.engine import JobStatus
from worker.sessions.mysql.server_clock import SERVER_CLOCK
from worker.sessions.statement_timer import SampledTrip
from worker.transactions.statement import ANY_NUMBER, Statement


@given(st.integers(1, 70))
def test_a_trip_of_any_length_gets_its_own_results_back(length):
    calls = [BALANCE(number) for number in range(length)]
    trip = SampledTrip.of(calls)
    sent = trip.with_readings(SERVER_CLOCK)
    results = [values if x is BALANCE else [x.reads] if x.reads else 0 for x, values in sent]
    own, of_clock = trip.take_apart(results)
    assert own == [values for _, values in calls]
    assert sum(len(row) for [row] in of_clock) == trip.stop - trip.first + 2


@pytest.mark.parametrize("batch", [True, False])
@on_every_server
def test_the_slow_statement_of_a_batch_gets_the_time(open_rig, bank, batch):
    nap = statement(bank.own("SELECT SLEEP(0.05)", "SELECT pg_sleep(0.05)"))
    rig = open_rig(batch_statements=batch)
    rig.engine.timer.measuring = True
    job = rig.run(job_of([BALANCE(1), nap(), BALANCE(2)]))
    assert (job.outcome, job.statements) == ([[(0,)], 1, [(0,)]], 3)
    assert rig.run(deposit(1)).outcome == "paid"
    assert bank.state() == ([1, 0, 0], [1])
    timings = rig.engine.timer.timings({}, with_examples=True)
    assert timings.statements[nap.id].percentile_ms(50) > 45
    assert timings.statements[BALANCE.id].count() == 2
    assert timings.commits.count() == 1
    assert timings.examples[BALANCE.id].endswith("*/ SELECT balance FROM account WHERE id = 2")


@on_every_server
def test_a_server_that_refuses_the_readings_fails_no_transaction(open_rig, bank):
    refused = Statement("observer", sql="SELECT NO_SUCH_CLOCK()", expect=ANY_NUMBER)()
    rig = open_rig()
    timer = rig.engine.timer
    first, _, *others = timer.clock.readings
    timer.measuring, timer.clock = True, timer.clock._replace(readings=[first, refused, *others])
    jobs = rig.run_all(map(deposit, range(200)))
    assert {job.status for job in jobs} == {JobStatus.DONE}
    assert sum(job.retries for job in jobs) == 1
    assert bank.state() == ([200, 0, 0], list(range(200)))
