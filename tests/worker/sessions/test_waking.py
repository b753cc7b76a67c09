"""A session sleeps through the first of a trip's replies, and never through the last."""

import random
import socket

import pytest
from attrs import evolve

from shared.db.queries import query
from shared.db.topology import Topology
from shared.workload.transaction_types import Isolation
from tests.support.proxy import Proxy
from tests.support.sessions import Rig
from tests.worker.sessions.bank import ADD, BALANCE, FORMS, Bank, job_of, statement
from worker.sessions import loop, poller
from worker.sessions.engine import JobStatus
from worker.sessions.low_water import LowWaterMark
from worker.sessions.mysql.tuned import TunedChannel
from worker.transactions.statement import INT, TEXT, between, exactly

WIDE_COLUMNS = ", ".join(["id"] * 60)
WIDE = statement(f"SELECT {WIDE_COLUMNS} FROM account WHERE id = {{id:int}}", expect=exactly(1))
LOCKING = statement(f"{WIDE.sql} FOR UPDATE", expect=exactly(1))


@pytest.fixture(params=["tuned-binary", "tuned-text"])
def form(request):
    return FORMS[request.param]


def test_a_long_trip_wakes_the_worker_a_few_times(proxy, open_rig, marks_alone, monkeypatch):
    wakes, ready = [], TunedChannel._ready
    monkeypatch.setattr(TunedChannel, "_ready", lambda self: (wakes.append(1), ready(self)))
    rig, trip = open_rig(proxy.endpoint), [BALANCE(1)] * 60
    rig.run(job_of(trip))
    proxy.piece_size = lambda: 20
    wakes.clear()
    assert rig.run(job_of(trip)).outcome == [[(0,)]] * 60
    assert len(wakes) <= 15, "of the hundred pieces or more"


def test_no_mark_needs_more_replies_than_may_go_unacknowledged(proxy, open_rig, monkeypatch):
    marks, replies, set_mark = [], [], LowWaterMark.set
    monkeypatch.setattr(LowWaterMark, "set", lambda self, n: (marks.append(n), set_mark(self, n)))
    rig = open_rig(proxy.endpoint)
    rig.run(job_of([BALANCE(1)]))
    proxy.edit_reply = lambda data: (replies.append(data), data)[1]
    rig.run(job_of([BALANCE(1)] * 100))
    assert 1 < max(marks) <= 7 * len(b"".join(replies)) / 100


@pytest.mark.parametrize(
    ("victim", "level"), [(LOCKING, Isolation.REPEATABLE_READ), (WIDE, Isolation.SERIALIZABLE)]
)
def test_a_deadlock_in_place_of_a_long_reply_wakes_it(bank, open_rig, marks_alone, victim, level):
    rig = open_rig()
    trips = [ADD(100, 1)], [BALANCE(3), victim(2), WIDE(3)]
    rig.run(job_of(*trips, writes=True, isolation=level))
    job = job_of(*trips, writes=True, isolation=level)
    with bank.lock(2) as rival:
        # The server undoes the transaction that has done less.
        query(rival, "INSERT INTO note VALUES " + ",".join(f"({n})" for n in range(50)))
        rig.waiting.append(job)
        rig.until(lambda: bank.locked(1))
        rig.until(lambda: bank.query("SHOW STATUS LIKE '%row_lock_current_waits'")[0][1] != "0")
        query(rival, "UPDATE account SET balance = balance WHERE id = 1")
        rig.until(lambda: job.retries)
        assert "Deadlock" in job.problem
    rig.drain()
    assert (job.status, job.retries, rig.engine.reconnects) == (JobStatus.DONE, 1, 0)


@pytest.mark.parametrize(
    ("spoil", "status"),
    [("DELETE FROM account", JobStatus.WRONG_ANSWER), ("DROP TABLE account", JobStatus.BLOCKED)],
)
def test_replies_that_fall_short_are_read_after_a_silence(bank, open_rig, spoil, status):
    rig, trip = open_rig(), [WIDE(1), WIDE(2)]
    rig.run(job_of(trip))
    bank.query(spoil)
    assert (rig.run(job_of(trip)).status, rig.engine.reconnects) == (status, 0)


def test_without_that_look_they_would_be_waited_for(bank, open_rig, marks_alone):
    rig, trip = open_rig(), [WIDE(1), WIDE(2)]
    rig.run(job_of(trip))
    bank.query("DELETE FROM account")
    rig.waiting.append(job_of(trip))
    rig.idle_for(0.3)
    assert rig.engine.busy(rig) == 1


def test_where_a_replica_may_lag_no_row_is_counted_on(bank, open_rig, marks_alone, monkeypatch):
    monkeypatch.setattr(Topology, "lagging", (bank.endpoint,))
    rig, trip = open_rig(), [WIDE(1), WIDE(2)]
    rig.run(job_of(trip))
    bank.query("DELETE FROM account")
    assert (rig.run(job_of(trip)).status, rig.engine.reconnects) == (JobStatus.WRONG_ANSWER, 0)


def test_a_connection_that_ends_below_the_mark_is_noticed(proxy, open_rig, marks_alone):
    rig, trip = open_rig(proxy.endpoint), [WIDE(1), WIDE(2)]
    rig.run(job_of(trip))
    proxy.spoil_reply = lambda data: data[:5]
    job = rig.run(job_of(trip))
    assert (job.status, job.retries, rig.engine.silences) == (JobStatus.DONE, 1, [])


@pytest.mark.parametrize("tls", ["off", "verify"])
def test_no_mark_is_above_what_comes_however_it_is_cut(secure, form, marks_alone, tls):
    draw = random.Random(1)
    columns = "id, tiny, amount, fixed, words, maybe, day, moment"
    kinds = [
        statement(f"SELECT {columns} FROM mixed WHERE id = {{id:int}}", INT, expect=exactly(1)),
        statement(f"SELECT {columns} FROM mixed WHERE id <= {{id:int}} + 1", expect=between(2, 9)),
        statement("SELECT words FROM mixed WHERE id > {id:int}", TEXT),
        statement(
            "SELECT b.words, b.id, b.day FROM mixed AS a LEFT JOIN mixed AS b ON b.id = a.id + 2 "
            "WHERE a.id = {id:int}",
            expect=exactly(1),
        ),
        statement("UPDATE mixed SET tiny = 0 WHERE id <= {id:int}", expect=between(1, 9)),
    ]
    with Bank(secure) as bank, Proxy(evolve(bank.endpoint, tls=tls)) as proxy:
        bank.query(
            "CREATE TABLE mixed (id BIGINT PRIMARY KEY, tiny TINYINT NOT NULL, "
            "amount DECIMAL(8, 2) NOT NULL, fixed CHAR(4) NOT NULL, words VARCHAR(99) NOT NULL, "
            "maybe INT, day DATE NOT NULL, moment DATETIME(3) NOT NULL)"
        )
        least = "0, 0, '', '', NULL, '2020-01-01', '2020-01-01'"
        most = "1, -12345.67, 'abcd', REPEAT('w', 99), 7, '2020-01-01', '2020-01-01 01:02:03.456'"
        rows = [f"({n}, {least if n != 3 else most})" for n in range(1, 5)]
        bank.query(f"INSERT INTO mixed VALUES {', '.join(rows)}")
        with Rig([proxy.endpoint], bank.kind, **form) as rig:
            rig.until_connected()
            proxy.piece_size = lambda: draw.randint(1, 300)
            for _ in range(60):
                trip = [draw.choice(kinds)(draw.randint(1, 4)) for _ in range(draw.randint(2, 6))]
                job = rig.run(job_of(trip, writes=True))
                assert (job.status, job.retries) == (JobStatus.DONE, 0), trip


@pytest.mark.parametrize("punctually", [False, True])
@pytest.mark.parametrize("new_poller", [poller.new_poller, poller.SelectorPoller])
def test_each_poller_tells_of_data_and_of_room(monkeypatch, new_poller, punctually):
    monkeypatch.setattr(loop, "new_poller", new_poller)
    events, (near, far), running = [], socket.socketpair(), loop.Loop()

    def seen():
        events.clear()
        running.run(0, punctually)
        return bool(events)

    with near, far:
        running.watch(near.fileno(), lambda: events.append(1))
        assert not seen()
        running.watch_for_room(near.fileno(), True)
        assert seen()
        running.watch_for_room(near.fileno(), False)
        assert not seen()
        far.send(b"!")
        assert seen()
        running.forget(near.fileno())
        assert not seen()
    running.close()
