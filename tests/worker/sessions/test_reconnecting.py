"""`reconnect_every_s`, as the server sees it."""

from shared.db.connections import DIALECTS, connect
from shared.db.session_tags import end_sessions, holders_of, session_name
from tests.support.marks import on_every_server
from tests.worker.sessions.bank import deposit, job_of, statement
from worker.sessions.engine import EventKind, JobStatus
from worker.transactions.statement import INT

EVERY_S = 0.01  # So a connection is old whenever the engine looks at it.
ID = statement("SELECT CONNECTION_ID(), @@sort_buffer_size", INT, INT)
PAUSE = statement("SELECT SLEEP(0.3)", INT)


@on_every_server
def test_each_connection_is_set_up_and_named_and_no_work_is_lost(bank, open_rig):
    variable = bank.own("sort_buffer_size", "geqo_threshold")
    sql = bank.own(ID.sql, f"SELECT pg_backend_pid(), current_setting('{variable}')")
    own_id = statement(sql, INT, INT)
    rig = open_rig(reconnect_every_s=EVERY_S, variables={variable: 65536})
    seen, paid = set(), []

    def has_had_three():
        paid.append(rig.run(deposit(len(paid))))
        seen.add(rig.run(job_of([own_id()])).outcome[0][0])
        assert rig.engine.connected(rig) == 1
        return len(seen) >= 3

    rig.until(has_had_three)
    assert {size for _, size in seen} == {65536}
    assert {(job.status, job.retries) for job in paid} == {(JobStatus.DONE, 0)}
    assert bank.state() == ([len(paid), 0, 0], list(range(len(paid))))
    assert (rig.events, rig.engine.reconnects) == ([], 0)
    assert rig.engine.planned_reconnects >= 2

    last, _ = rig.run(job_of([own_id()])).outcome[0][0]
    with bank.lock(1), connect(bank.endpoint) as connection:
        rig.waiting.append(deposit(-1))
        rig.until(lambda: rig.engine.busy(rig))
        [holder] = holders_of(connection, DIALECTS[bank.kind], [session_name(rig.tag, 0)])
        assert holder >= bank.own(last, 1)  # Process ids wrap around.
        assert end_sessions(rig.settings.topology, rig.tag, 1, 60)


def test_a_transaction_keeps_its_connection(open_rig):
    def run(_request, _clock):
        first, _ = yield ID(), PAUSE()
        (last,) = yield (ID(),)
        return first, last

    rig, job = open_rig(reconnect_every_s=EVERY_S), job_of()
    job.procedure = type(job.procedure)(job.procedure.transaction_type, run)
    first, last = rig.run(job).outcome
    assert (first, job.retries) == (last, 0)


def test_one_refusal_is_no_outage_but_a_server_that_stays_away_is(open_rig, proxy):
    rig = open_rig(proxy.endpoint, reconnect_every_s=EVERY_S)
    rig.until_connected()
    proxy.cut_at(b"sql_big_selects", "before")  # In the set-up of the next connection.
    so_far = rig.engine.planned_reconnects
    rig.until(lambda: rig.engine.planned_reconnects >= so_far + 3)
    assert (proxy._trap, rig.events) == (None, [])
    proxy.stop()
    rig.until(lambda: rig.events)
    assert (rig.events[0].kind, rig.engine.connected(rig)) == (EventKind.OUTAGE_BEGAN, 0)
