"""Lost connections, commits in doubt, failover, the lease, and fencing."""

import pytest
from attrs import evolve

from shared.base.clock import monotonic
from shared.base.dialect import ServerKind
from shared.db.queries import query
from shared.db.session_tags import end_sessions, session_name
from shared.db.topology import Topology
from tests.support.marks import on_every_server
from tests.support.postgresql import PostgresqlServer
from tests.support.proxy import Proxy
from tests.support.servers import SqlServer, free_port
from tests.support.sessions import Rig
from tests.worker.sessions.bank import ADD, BALANCE, FORMS, Bank, deposit, job_of, statement
from worker.sessions.engine import EventKind, JobStatus
from worker.transactions.statement import INT

BEGAN, ENDED = EventKind.OUTAGE_BEGAN, EventKind.OUTAGE_ENDED
PAID_ONCE = ([1, 0, 0], [1])
UNTOUCHED = ([0, 0, 0], [])


@pytest.fixture(params=["tuned-binary", "plain-text"])
def form(request):
    return FORMS[request.param]


def kinds(rig):
    return [event.kind for event in rig.events]


def stuck_job(bank, rig):
    """A job that holds account 1, and waits for account 2."""
    job = job_of([ADD(100, 1), ADD(100, 2)], writes=True)
    rig.waiting.append(job)
    rig.until(lambda: bank.locked(1))
    return job


def cut_commit(proxy, rig, how):
    """The isolation level is spelt alike. MySQL is sent that once, and PostgreSQL each time."""
    rig.run(job_of([BALANCE(1)], writes=True))
    proxy.cut_at(b"COMMIT\0" if proxy.endpoint.protocol == "postgresql" else b"COMMIT", how)


@pytest.mark.parametrize(("how", "reruns"), [("before", 1), ("after", 0)])
@on_every_server
def test_a_commit_in_doubt_is_settled_by_looking(bank, proxy, open_rig, how, reruns):
    rig = open_rig(proxy.endpoint)
    cut_commit(proxy, rig, how)
    job = rig.run(deposit(1))
    assert (job.status, job.outcome, job.retries) == (JobStatus.DONE, "paid", reruns)
    assert job.statements == 2
    assert rig.engine.statement_counts()[ADD.id] == (1, 1)
    assert (kinds(rig), rig.engine.reconnects) == ([], 1), "one lost connection is no outage"
    assert bank.state() == PAID_ONCE


@on_every_server
def test_the_old_session_is_gone_before_the_commit_probe_looks(bank, proxy, open_rig):
    rig = open_rig(proxy.endpoint)
    cut_commit(proxy, rig, "never")
    [old] = rig.settings.topology.dialect.sessions_named(
        bank.connection, [session_name(rig.tag, 0)]
    )
    job = rig.run(deposit(1))
    assert (job.status, job.retries) == (JobStatus.DONE, 1)
    assert not bank.has_session(old)
    assert bank.state() == PAID_ONCE


@pytest.mark.parametrize(("how", "state"), [("before", UNTOUCHED), ("after", PAID_ONCE)])
@on_every_server
def test_a_commit_without_a_commit_probe_is_unknown_and_never_repeated(
    bank, proxy, open_rig, how, state
):
    rig = open_rig(proxy.endpoint)
    cut_commit(proxy, rig, how)
    assert rig.run(deposit(1, probed=False)).status is JobStatus.UNKNOWN
    assert rig.engine.statement_counts()[ADD.id] == (0, 0)
    assert bank.state() == state


@on_every_server
def test_closing_with_a_commit_in_doubt_says_unknown(proxy, open_rig):
    rig = open_rig(proxy.endpoint)
    cut_commit(proxy, rig, "after")
    rig.waiting.append(job := deposit(1))
    rig.until(lambda: job.problem)
    rig.engine.close()
    assert (rig.ended[-1], job.status) == (job, JobStatus.UNKNOWN)


def test_an_unavailable_cluster_is_an_outage_and_not_a_blocked_statement(bank, open_rig):
    bank.query("CREATE TABLE fault (active INT) ENGINE MyISAM SELECT 1 AS active")
    bank.query("""CREATE TRIGGER unavailable BEFORE INSERT ON note FOR EACH ROW
        IF (SELECT active FROM fault) THEN
            UPDATE fault SET active = 0;
            SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 9005, MESSAGE_TEXT = 'Region is unavailable';
        END IF""")
    rig = open_rig()
    assert rig.run(deposit(1)).status is JobStatus.DONE
    assert kinds(rig) == [BEGAN, ENDED, EventKind.FIRST_COMMIT]
    assert "Region is unavailable" in rig.events[0].problem
    assert bank.state() == PAID_ONCE


@pytest.mark.parametrize(
    ("server_of", "options", "variable", "sql"),
    [
        (SqlServer, ["--innodb-flush-log-at-trx-commit=1"], "innodb_lock_wait_timeout", "@@{}"),
        pytest.param(
            PostgresqlServer, [], "geqo_threshold", "current_setting('{}')", marks=pytest.mark.full
        ),
    ],
)
def test_jobs_survive_a_restart_and_sessions_come_back_with_their_settings(
    tmp_path, server_of, options, variable, sql
):
    wait = statement(f"SELECT {sql.format(variable)}", INT)
    with server_of(tmp_path, options=options) as server:
        banks = [Bank(server) for _ in FORMS]
        rigs = [
            Rig([bank.endpoint], bank.kind, variables={variable: 77}, **form)
            for bank, form in zip(banks, FORMS.values(), strict=True)
        ]
        holders = [bank.lock(2) for bank in banks]
        jobs = [stuck_job(bank, rig) for bank, rig in zip(banks, rigs, strict=True)]
        server.kill()
        for rig in rigs:
            rig.until(lambda rig=rig: rig.events)
        server.start()
        for rig, job in zip(rigs, jobs, strict=True):
            with rig:
                assert rig.run(job_of([wait(), BALANCE(1)])).outcome == [[(77,)], [(100,)]]
                assert (job.status, job.retries) == (JobStatus.DONE, 1)
                assert kinds(rig) == [BEGAN, ENDED, EventKind.FIRST_COMMIT]
                assert job.started_s < rig.events[0].at_s < rig.events[1].at_s < job.ended_s
        for holder in holders:
            holder.close()


@on_every_server
def test_sessions_spread_fail_over_and_return(bank, proxy, open_rig):
    with Proxy(bank.endpoint) as other:
        rig = open_rig(proxy.endpoint, other.endpoint, sessions=4)

        def shares():
            rig.until_connected(4)
            proxy.requests.clear()
            other.requests.clear()
            jobs = rig.run_all(job_of([statement("SELECT 'marker'")()]) for _ in range(4))
            assert {job.status for job in jobs} == {JobStatus.DONE}
            return [b"marker" in b"".join(each.requests) for each in (proxy, other)]

        assert shares() == [True, True]
        other.stop()
        shares()
        assert shares() == [True, False]
        other.start()
        rig.until(lambda: len(rig.events) == 2)
        rig.until(lambda: shares() == [True, True])
        address = other.endpoint.address
        assert [(e.kind, e.endpoint) for e in rig.events] == [(BEGAN, address), (ENDED, address)]


@pytest.mark.full
def test_a_hanging_connection_times_out_and_its_job_goes_elsewhere(bank, proxy, open_rig):
    rig = open_rig(proxy.endpoint, bank.endpoint, reply_timeout_s=4)
    rig.until_connected()
    proxy.flowing.clear()
    assert rig.run(deposit(1)).status is JobStatus.DONE
    assert (rig.events[0].kind, rig.events[0].endpoint) == (BEGAN, proxy.endpoint.address)
    assert bank.state() == PAID_ONCE


@on_every_server
def test_a_hanging_connection_does_not_hold_up_close(bank, proxy, open_rig):
    rig = open_rig(proxy.endpoint, reply_timeout_s=3600)
    rig.until_connected()
    proxy.flowing.clear()
    rig.engine.resize(rig, 2)  # This one hangs while it connects.
    rig.waiting.append(job := deposit(1))
    rig.until(rig.engine.in_flight)
    rig.engine.close()
    assert (rig.ended, job.status) == ([job], JobStatus.ABANDONED)
    assert bank.state() == UNTOUCHED


@on_every_server
def test_no_sql_is_sent_past_the_lease(bank, proxy, open_rig):
    rig = open_rig(proxy.endpoint)

    def trips():
        yield [ADD(100, 1)]
        rig.engine.permitted_until = monotonic()
        proxy.requests.clear()

    job = job_of(writes=True)
    job.procedure = evolve(job.procedure, run=lambda *_: trips())
    assert rig.run(job).status is JobStatus.ABANDONED
    rig.waiting.append(deposit(1))
    rig.idle_for(0.3)
    assert set(proxy.requests) <= {bank.own(b"\1\0\0\0\1", b"X\0\0\0\4")}  # The protocol's goodbye.
    assert (bank.state(), len(rig.waiting)) == (UNTOUCHED, 1)
    rig.engine.permitted_until = monotonic() + 3600
    rig.drain()
    assert bank.state() == PAID_ONCE


@on_every_server
def test_a_job_that_waits_for_a_lock_is_abandoned_when_the_lease_runs_out(bank, open_rig):
    rig = open_rig()
    with bank.lock(2):
        job = stuck_job(bank, rig)
        rig.engine.permitted_until = monotonic()
        rig.drain()
    rig.until(lambda: not bank.locked(1))
    assert (job.status, bank.state()) == (JobStatus.ABANDONED, UNTOUCHED)


@on_every_server
def test_end_sessions_ends_one_tag_and_frees_its_locks(bank, open_rig):
    fenced, bystander = open_rig(sessions=3), open_rig()
    fenced.until_connected(3)
    bystander.until_connected()
    down = evolve(bank.endpoint, port=free_port())
    with bank.lock(2):
        stuck_job(bank, fenced)
        assert not end_sessions(Topology.of_one_server(bank.kind, [down]), fenced.tag, 3, 0.1)
        assert bank.locked(1)
        assert end_sessions(
            Topology.of_one_server(bank.kind, [down, bank.endpoint]), fenced.tag, 3, 60
        )
        assert not bank.locked(1)
    assert bystander.run(job_of([BALANCE(1)])).outcome == [[(0,)]]
    assert bystander.events == []


def test_end_sessions_does_not_claim_what_it_may_not_kill(mariadb):
    with Bank(mariadb) as bank, Rig([bank.endpoint], ServerKind.MARIADB) as rig:
        rig.until_connected()
        user = bank.endpoint.database
        query(bank.connection, "CREATE USER %s@localhost", [user])
        assert not end_sessions(
            Topology.of_one_server(bank.kind, [evolve(bank.endpoint, user=user)]), rig.tag, 1, 0.2
        )
