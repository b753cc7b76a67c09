"""Think time, on a clock that the test moves."""

from statistics import mean, stdev
from types import SimpleNamespace

import pytest

from shared.protocol.window import market_sessions
from shared.workload.deck import READ_ONLY_MIX, STANDARD_MIX, Mix
from shared.workload.transaction_types import TransactionType
from worker.emulators.terminals import Terminals


class Room:
    def __init__(self, customers, think_s):
        self.now_s = -0.5
        emulator = SimpleNamespace(next_job=SimpleNamespace, finished=lambda job: None)
        self.terminals = Terminals(
            emulator, SimpleNamespace(elapsed_s=lambda: self.now_s), think_s, 1
        )
        self.terminals.resize(customers)

    def start_all_at(self, now_s):
        self.now_s = now_s
        return list(iter(self.terminals.next_job, None))

    def finish(self, jobs):
        for job in jobs:
            job.ended_s = self.now_s
            self.terminals.finished(job)


def test_a_pause_is_exponential_and_begins_when_the_transaction_ends():
    room, pauses_s, ended_s = Room(1, think_s=2), [], 0
    for _ in range(5000):
        due_s = room.terminals.due_s
        assert not room.start_all_at(due_s - 1e-9)
        jobs = room.start_all_at(due_s)
        pauses_s.append(due_s - ended_s)
        room.now_s = ended_s = due_s + 10
        room.finish(jobs)
    assert (mean(pauses_s), stdev(pauses_s)) == pytest.approx((2, 2), rel=0.06)


def test_customers_do_not_all_start_at_once():
    assert len(Room(1000, think_s=1).start_all_at(0.1)) == pytest.approx(95, abs=35)


def test_customers_do_not_all_start_at_once_after_a_pause():
    room = Room(1000, think_s=1)
    under_way = room.start_all_at(0.1)
    room.terminals.set_paused(True)
    room.now_s = 60
    room.terminals.set_paused(False)
    due_s = room.terminals.due_s
    room.terminals.set_paused(False)
    assert room.terminals.due_s == due_s
    first = room.start_all_at(60.1)
    assert len(first) == pytest.approx(86, abs=35)
    assert len(under_way) + len(first) + len(room.start_all_at(200)) == 1000


@pytest.mark.parametrize("think_s", [0, 1])
def test_no_more_are_under_way_than_there_are_customers(think_s):
    room = Room(10, think_s)
    jobs = room.start_all_at(100)
    assert len(jobs) == 10
    room.terminals.resize(4)
    room.finish(jobs[:6])
    assert not room.start_all_at(200)
    room.finish(jobs[6:])
    room.terminals.resize(7)
    assert len(room.start_all_at(300)) == 7


def test_the_markets_sessions_follow_the_expected_orders():
    assert [market_sessions(n) for n in (1, 8, 9, 500)] == [2, 4, 5, 250]
    assert market_sessions(500, STANDARD_MIX, 1) == market_sessions(5000, STANDARD_MIX, 10) == 12
    assert market_sessions(500, STANDARD_MIX, 0.001) == 250
    assert market_sessions(8, READ_ONLY_MIX) == 0
    assert market_sessions(8, Mix({TransactionType.TRADE_ORDER: 1})) == 16
