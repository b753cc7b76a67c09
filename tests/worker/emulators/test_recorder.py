from types import SimpleNamespace

import pytest

from shared.protocol.window import WindowPlan
from shared.workload.transaction_types import TransactionType
from worker.emulators.recorder import DISTINCT_PROBLEMS_KEPT, Recorder
from worker.sessions.job import Job, JobStatus

KIND = TransactionType.TRADE_STATUS


def recorder_for(open_loop=False):
    """Two seconds of warm-up, then a window of two and a half."""
    recorder = Recorder(WindowPlan(1, None, None, (), None, {}, 2.0, 2.5, open_loop, 8, 1, 0))
    recorder.start(0.0)
    return recorder


def job(started_s, ended_s, status=JobStatus.DONE, due_s=None, problem=""):
    made = Job(SimpleNamespace(transaction_type=KIND), None, due_s)
    made.started_s, made.ended_s, made.status, made.problem = started_s, ended_s, status, problem
    made.statements = 2
    return made


def tallies(recorder):
    recorder.roll(10.0)
    return {each.second: each.by_type[KIND] for each in recorder.closed if each.by_type}


def test_a_transaction_counts_in_the_second_in_which_it_ends():
    recorder = recorder_for()
    for times in ((0.1, 1.99), (1.9, 2.0), (2.1, 4.49), (4.4, 4.5)):
        recorder.record(job(*times))
    counts = {second: tally.count for second, tally in tallies(recorder).items()}
    assert counts == {-1: 1, 0: 1, 2: 1, 3: 1}


@pytest.mark.parametrize("status", [each for each in JobStatus if each is not JobStatus.DONE])
def test_a_transaction_that_was_given_up_is_timed_but_not_counted(status):
    recorder = recorder_for()
    effects = recorder.record(job(2.0, 2.1, status))
    assert effects is (recorder.in_doubt if status is JobStatus.UNKNOWN else None)
    tally = tallies(recorder)[0]
    assert tally.count == 0
    assert tally.errors == (status in (JobStatus.WRONG_ANSWER, JobStatus.ERROR, JobStatus.BLOCKED))
    assert tally.latency.count() == 1


def test_open_loop_latency_runs_from_the_schedule_but_not_through_the_warm_up():
    recorder = recorder_for(open_loop=True)
    recorder.record(job(2.4, 2.5, due_s=0.5))
    recorder.record(job(3.4, 3.5, due_s=2.5))
    found = tallies(recorder)
    assert found[0].latency.percentile_ms(100) == pytest.approx(500, rel=0.02)
    assert found[1].latency.percentile_ms(100) == pytest.approx(1000, rel=0.02)
    assert found[1].service.percentile_ms(100) == pytest.approx(100, rel=0.02)


def test_a_flood_of_errors_does_not_hide_the_first_blocked_statement():
    recorder = recorder_for()
    for number in range(100):
        recorder.record(job(2.0, 2.1, JobStatus.ERROR, problem=f"row {number}"))
    recorder.record(job(2.0, 2.1, JobStatus.BLOCKED, problem="no such column"))
    assert len(recorder.problems) == DISTINCT_PROBLEMS_KEPT + 1
    assert "blocked: trade_status: no such column" in recorder.problems


def test_latency_belongs_to_the_window_in_which_a_transaction_began():
    recorder = recorder_for()
    for times in ((1.5, 2.5), (4.0, 9.0), (4.6, 4.7)):
        recorder.record(job(*times))
    timed = {second: tally.latency.count() for second, tally in tallies(recorder).items()}
    assert [second for second, count in timed.items() if count] == [max(timed)]
    assert sum(timed.values()) == 1


def test_each_second_says_what_was_in_flight_at_its_end():
    recorder, hanging = recorder_for(), job(2.5, 0)
    recorder.in_flight = lambda: [hanging]
    recorder.roll(4.0)
    seen = {each.second: (each.in_flight, each.oldest_in_flight_s) for each in recorder.closed}
    assert seen == {-2: (0, 0), -1: (0, 0), 0: (1, 0.5), 1: (1, 1.5)}
