"""Logins, session variables, and the size of a lane."""

import threading

import pytest
from attrs import evolve

from tests.support.marks import on_every_server
from tests.support.servers import free_port
from tests.support.sessions import fatal_problem
from tests.worker.sessions.bank import ADD, BALANCE, FORMS, deposit, job_of, statement
from worker.sessions.engine import EventKind, JobStatus
from worker.transactions.statement import INT, TEXT


@pytest.fixture(params=["tuned-binary", "plain-text"])
def form(request):
    return FORMS[request.param]


def test_session_variables_of_each_type_are_applied(open_rig):
    variables = {"unique_checks": False, "long_query_time": 2.5, "time_zone": "+03:00"}
    sql = "SELECT @@unique_checks, CAST(@@long_query_time * 10 AS SIGNED), @@time_zone"
    job = open_rig(variables=variables).run(job_of([statement(sql, INT, INT, TEXT)()]))
    assert job.outcome == [[(0, 25, "+03:00")]]


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"no_such_thing": 1}, "rejects the session variable no_such_thing"),
        ({"time_zone": "x\\'; DROP TABLE note; -- "}, "rejects the session variable time_zone"),
        ({"a=1; DROP TABLE note; SET @b": 1}, "is not the name of a variable"),
        ({"AutoCommit": True}, "tipoc must set AutoCommit itself"),
    ],
)
def test_a_bad_variable_is_fatal_once_and_stays_text(bank, open_rig, variables, problem):
    assert problem in fatal_problem(open_rig(variables=variables, sessions=3))
    assert bank.state() == ([0, 0, 0], [])


def test_a_wrong_password_is_fatal_and_not_shown(bank, open_rig):
    problem = fatal_problem(open_rig(evolve(bank.endpoint, password="hunter2")))
    assert "target.url" in problem
    assert "hunter2" not in problem


@on_every_server
def test_a_server_that_is_not_there_is_an_outage(bank, open_rig):
    rig = open_rig(evolve(bank.endpoint, port=free_port()))
    rig.until(lambda: rig.events)
    assert rig.events[0].kind is EventKind.OUTAGE_BEGAN


@on_every_server
def test_shrinking_lets_a_running_job_end_and_slots_are_used_again(bank, open_rig):
    rig = open_rig(sessions=3)
    rig.until_connected(3)
    with bank.lock(1):
        rig.waiting.append(job := deposit(1))
        rig.until(rig.engine.in_flight)
        rig.engine.resize(rig, 0)
        assert (rig.engine.connected(rig), rig.engine.in_flight()) == (1, [job])
    rig.drain()
    assert (job.status, rig.engine.connected(rig)) == (JobStatus.DONE, 0)
    rig.engine.resize(rig, 3)
    rig.until_connected(3)
    assert (rig.engine.slots_used, rig.events) == (3, [])


@on_every_server
def test_a_stuck_lane_does_not_hold_up_another(bank, open_rig):
    class Once:
        job = job_of([ADD(100, 1)], writes=True)

        def next_job(self):
            return self.job

        def finished(self, job):
            pass

    rig, other = open_rig(), Once()
    with bank.lock(1):
        rig.engine.resize(other, 1)
        rig.until(lambda: rig.engine.busy(other))
        assert rig.run(job_of([BALANCE(2)])).status is JobStatus.DONE
        assert rig.engine.in_flight() == [other.job]


def test_wake_ends_a_wait_from_another_thread(open_rig, monkeypatch):
    monkeypatch.setattr("worker.sessions.engine.INSPECT_EVERY_S", 3600)
    rig = open_rig()
    rig.until_connected()
    waker = threading.Timer(0.05, rig.engine.wake)
    waker.start()
    rig.engine.poll(3600)
    assert rig.run(job_of([BALANCE(1)])).status is JobStatus.DONE


@on_every_server
@pytest.mark.parametrize("form", FORMS, indirect=True)
def test_an_idle_session_is_kept_alive_on_the_connection_that_it_has(open_rig):
    rig, round_trips_s = open_rig(keepalive_s=0.0), []
    rig.engine.timer.round_trip = round_trips_s.append
    rig.until(lambda: len(round_trips_s) >= 3 or rig.engine.reconnects)
    assert rig.engine.reconnects == 0
