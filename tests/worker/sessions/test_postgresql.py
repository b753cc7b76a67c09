"""Where PostgreSQL would mislead a driver that was written for MySQL."""

import random
from contextlib import contextmanager

import pytest
from attrs import evolve

from shared.base.clock import RunClock, monotonic
from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.queries import query
from shared.workload.transaction_types import Isolation, TransactionType
from tests.support.marks import on_postgresql
from tests.support.postgresql import PostgresqlServer
from tests.support.proxy import Proxy, framed
from tests.support.sessions import Rig, fatal_problem
from tests.support.worlds import load_world, small_world
from tests.worker.emulators.lineage.support import lineage_for
from tests.worker.sessions.bank import ADD, BALANCE, FORMS, NOTED, Bank, deposit, job_of, statement
from worker.sessions import transaction_runner
from worker.sessions.engine import Job, JobStatus
from worker.sessions.postgresql.channel import PostgresqlChannel
from worker.transactions.catalog import PROCEDURES
from worker.transactions.statement import INT, TEXT

pytestmark = pytest.mark.full
PAID_ONCE = ([1, 0, 0], [1])
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@on_postgresql
def test_a_commit_whose_tag_says_rollback_is_not_counted(bank, proxy, open_rig):
    """Behind the driver's back, a statement fails just ahead of COMMIT, and its answer is lost."""

    def fail_first(data):
        if b"COMMIT\0" not in data:
            return data
        proxy.edit_request, proxy.edit_reply = None, without_the_error
        return framed(b"Q", b"SELECT 1/0\0") + data

    def without_the_error(data):
        hidden.extend(data)
        _, ready, rest = hidden.partition(framed(b"Z", b"E"))
        if ready:
            proxy.edit_reply = None
        return bytes(rest)

    rig, hidden = open_rig(proxy.endpoint), bytearray()
    proxy.edit_request = fail_first
    job = rig.run(deposit(1))
    assert b"22012" in hidden
    assert (job.status, job.retries, rig.engine.reconnects) == (JobStatus.DONE, 1, 0)
    assert rig.engine.statement_counts()[ADD.id] == (1, 1)
    assert bank.state() == PAID_ONCE


@on_postgresql
def test_the_probe_waits_until_a_slow_commit_of_an_insert_is_over(bank, proxy, open_rig):
    """FOR UPDATE finds no row and does not wait, so an early probe would have it done twice."""
    bank.query("""
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON note INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION slow();
        SELECT pg_advisory_lock(7)""")
    committing = (
        "SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database "
        "WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()"
    )
    rig, job, old_at_probe = open_rig(proxy.endpoint), deposit(1), []
    probe = job.procedure.commit_probe

    def watched(*arguments):
        old_at_probe.append(bank.query(f"SELECT 1 FROM pg_locks WHERE pid = {old}"))
        bank.query("SELECT pg_advisory_unlock(7)")
        return probe(*arguments)

    job.procedure = evolve(job.procedure, commit_probe=watched)
    rig.waiting.append(job)
    rig.until(lambda: bank.query(committing))
    [(old,)] = bank.query(committing)
    assert bank.query(NOTED.sql.replace("{id:int}", "1")) == []
    proxy.stop()
    proxy.start()
    rig.drain()
    assert (job.status, job.retries, old_at_probe) == (JobStatus.DONE, 1, [[]])
    assert bank.state() == PAID_ONCE


@pytest.fixture(scope="module")
def without_its_standby(tmp_path_factory):
    """Sessions that ask for it wait for a synchronous standby, which never comes."""
    options = ["synchronous_standby_names=absent", "synchronous_commit=local"]
    with PostgresqlServer(tmp_path_factory.mktemp("alone"), options) as server:
        yield server


@contextmanager
def commit_that_waits(server, form):
    with (
        Bank(server) as bank,
        Proxy(bank.endpoint) as proxy,
        Rig([proxy.endpoint], bank.kind, variables={"synchronous_commit": True}, **form) as rig,
    ):
        rig.waiting.append(job := deposit(1))
        rig.until(lambda: bank.query(WAITING))
        assert bank.state() == ([0, 0, 0], [])
        yield bank, proxy
        rig.drain()
        assert (job.status, job.retries) == (JobStatus.UNKNOWN, 0)
        assert "no standby is known to have it" in job.problem
        assert rig.engine.statement_counts()[ADD.id] == (0, 0)
        assert bank.state() == PAID_ONCE, "it shows on the primary, and is not done again"


@pytest.mark.parametrize("how", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_commit_whose_wait_for_a_standby_is_ended_is_unknown(without_its_standby, form, how):
    with commit_that_waits(without_its_standby, form) as (bank, _):
        bank.query(WAITING.replace("pid", f"{how}(pid)"))


def test_so_is_one_whose_wait_the_driver_ends_itself(without_its_standby, form):
    with commit_that_waits(without_its_standby, form) as (_, proxy):
        proxy.stop()
        proxy.start()


def test_a_commit_that_asks_for_no_standby_is_settled_by_looking(without_its_standby, form):
    with (
        Bank(without_its_standby) as bank,
        Proxy(bank.endpoint) as proxy,
        Rig([proxy.endpoint], bank.kind, **form) as rig,
    ):
        proxy.cut_at(b"COMMIT\0", "after")
        assert (rig.run(deposit(1)).status, rig.engine.reconnects) == (JobStatus.DONE, 1)
        assert bank.state() == PAID_ONCE


@on_postgresql
@pytest.mark.parametrize(("state", "spared"), [("40001", True), ("55P03", False)])
def test_only_conflicts_get_more_retries_and_those_are_bounded_too(
    bank, open_rig, monkeypatch, state, spared
):
    monkeypatch.setattr(transaction_runner, "LONGEST_PAUSE_S", 0.0001)
    bank.query(f"""
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS $$BEGIN RAISE SQLSTATE '{state}'; END$$;
        CREATE TRIGGER fail BEFORE INSERT ON note FOR EACH ROW EXECUTE FUNCTION fail()""")
    job = open_rig().run(deposit(1))
    most = transaction_runner.MAX_RETRIES + spared * PostgresqlChannel.spare_conflicts
    assert (job.status, job.retries) == (JobStatus.ERROR, most)
    assert bank.state() == ([0, 0, 0], [])


def test_retries_last_for_64_sessions_that_all_run_trade_update_on_the_smallest_world(postgresql):
    endpoint, kind = postgresql.new_database(), TransactionType.TRADE_UPDATE
    assert PROCEDURES[kind].isolation is Isolation.REPEATABLE_READ
    load_world(endpoint)
    lineage = lineage_for("canonical", small_world())
    drawn = (lineage.request(token, 0.0) for token in range(890 * 20))
    jobs = [Job(PROCEDURES[kind], request) for each, request in drawn if each is kind]
    random.Random(1).shuffle(jobs)
    clock = RunClock(1_900_000_000_000, monotonic())
    with Rig([endpoint], ServerKind.POSTGRESQL, 64, clock) as rig:
        rig.until_connected(64)
        rig.run_all(jobs)
    assert {job.problem for job in jobs} == {""}
    assert sum(job.spared for job in jobs) > 0, "they did conflict"


@on_postgresql
def test_a_plan_made_for_the_empty_trade_request_is_not_kept(bank, open_rig, form):
    bank.query("CREATE TABLE trade_request (id INT PRIMARY KEY) WITH (autovacuum_enabled = off)")
    bank.query("VACUUM (ANALYZE) trade_request")
    find = statement("SELECT id FROM trade_request WHERE id = {id:int}")
    scans = statement(
        "SELECT pg_stat_get_xact_numscans(CAST('trade_request_pkey' AS regclass))", INT
    )
    rig = open_rig()
    assert rig.run(job_of([*map(find, range(40)), scans()])).outcome[-1] == [(0,)]
    bank.query("INSERT INTO trade_request SELECT generate_series(0, 9999)")
    *found, [(by_key,)] = rig.run(job_of([*map(find, range(40)), scans()])).outcome
    assert (found, by_key >= 16) == ([1] * 40, True)
    kept = statement("SELECT COUNT(*) FROM pg_prepared_statements", INT)
    assert rig.run(job_of([kept()])).outcome == [[(3 * form["prepared_statements"],)]]


@on_postgresql
def test_statements_that_a_failed_trip_did_not_prepare_are_prepared_later(bank, open_rig):
    later = statement("SELECT COUNT(*) FROM later", INT)
    rig, trip = open_rig(), [BALANCE(1), later(), later(), ADD(0, 1)]
    assert "42P01" in rig.run(job_of(trip, writes=True)).problem
    bank.query("CREATE TABLE later (id INT)")
    assert rig.run(job_of(trip, writes=True)).outcome == [[(0,)], [(0,)], [(0,)], 1]


@on_postgresql
def test_a_zero_byte_is_refused_and_never_cuts_a_value_short(open_rig):
    job = open_rig().run(job_of([statement("SELECT {text:text}", TEXT)("a\0b")]))
    assert (job.status, "zero byte" in job.problem) == (JobStatus.BLOCKED, True)


@on_postgresql
def test_variables_of_each_type_are_applied_and_a_bad_one_stays_text(bank, open_rig):
    variables = {"jit": False, "random_page_cost": 2.5, "timezone": "Asia/Tokyo"}
    sql = f"SELECT {', '.join(f'current_setting({name!r})' for name in variables)}"
    job = open_rig(variables=variables).run(job_of([statement(sql, TEXT, TEXT, TEXT)()]))
    assert job.outcome == [[("off", "2.5", "Asia/Tokyo")]]
    rig = Rig([bank.endpoint], bank.kind, variables={"timezone": "x\\'; DROP TABLE note; -- "})
    assert "rejects the session variable timezone" in fatal_problem(rig)
    assert bank.state() == ([0, 0, 0], [])


@pytest.mark.parametrize("wrong", [{"user": "nobody"}, {"database": "absent"}, {"tls": "required"}])
def test_a_login_that_cannot_work_is_fatal_and_has_its_cure(postgresql, wrong):
    endpoint = evolve(postgresql.endpoint, password="hunter2", **wrong)
    problem = fatal_problem(Rig([endpoint], ServerKind.POSTGRESQL, **FORMS["tuned-binary"]))
    assert ("target." in problem, "hunter2" in problem) == (True, False)


def test_a_read_only_server_is_an_outage_until_it_takes_writes(postgresql):
    with Bank(postgresql) as bank, connect(postgresql.endpoint) as admin:
        alter = f"ALTER DATABASE {bank.endpoint.database} SET default_transaction_read_only"
        query(admin, f"{alter} = on")
        with Rig([bank.endpoint], bank.kind) as rig:
            rig.waiting.append(job := deposit(1))
            rig.until(lambda: rig.events)
            query(admin, f"{alter} = off")
            rig.drain()
        assert "25006" in rig.events[0].problem
        assert (job.status, bank.state()) == (JobStatus.DONE, PAID_ONCE)
