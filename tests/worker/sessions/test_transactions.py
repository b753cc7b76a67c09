"""Commit, rollback, retry and counting, on every transport and statement form."""

import re

import pytest

from shared.base.dialect import ServerKind
from shared.db.queries import query
from shared.workload.transaction_types import Isolation
from tests.support.marks import on_every_server
from tests.worker.sessions.bank import ADD, BALANCE, NOTE, deposit, job_of, statement
from worker.sessions import transaction_runner
from worker.sessions.engine import JobStatus
from worker.transactions.statement import INT, ROLLBACK, TEXT

UNTOUCHED = ([0, 0, 0], [])


def counted(rig):
    return {id: tally for id, tally in rig.engine.statement_counts().items() if tally != (0, 0)}


@pytest.mark.parametrize("batch", [True, False])
@on_every_server
def test_only_catalog_statements_of_jobs_that_end_as_intended_count(bank, open_rig, batch):
    rig = open_rig(batch_statements=batch)
    jobs = rig.run_all(
        [
            deposit(1),
            job_of([ADD(0, 2)], [], [BALANCE(1), BALANCE(2)], writes=True),  # Matched, unchanged.
            job_of([ADD(500, 3), NOTE(2)], writes=True, outcome=ROLLBACK),
            job_of([ADD(500, 3), BALANCE(9)], writes=True),
            job_of([BALANCE(3)]),
        ]
    )
    assert [(job.status, job.statements, job.outcome) for job in jobs] == [
        (JobStatus.DONE, 2, "paid"),
        (JobStatus.DONE, 3, [[(100,)], [(0,)]]),
        (JobStatus.DONE, 2, ROLLBACK),
        (JobStatus.WRONG_ANSWER, 0, None),
        (JobStatus.DONE, 1, [[(0,)]]),
    ]
    assert jobs[3].problem == f"{BALANCE.id}: 0 rows, where at least 1 were expected."
    assert counted(rig) == {ADD.id: (3, 3), NOTE.id: (2, 2), BALANCE.id: (3, 3)}
    assert bank.state() == ([1, 0, 0], [1])
    assert 0 < jobs[0].started_s < jobs[0].ended_s <= jobs[1].started_s


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (NOTE(1), "error (1062|23505)"),
        (statement("SELECT nothing FROM account")(), "error (1054|42703)"),
        (statement("SELEC 1")(), "error (1064|42601)"),
        (NOTE("one"), "could not be built"),
        (ADD(1), "could not be built"),
        (ADD(None, 1), "could not be built"),
    ],
)
@on_every_server
def test_a_bad_statement_in_mid_batch_blocks_and_undoes_the_batch(bank, open_rig, bad, problem):
    rig = open_rig()
    job = rig.run(job_of([ADD(100, 2), NOTE(1), bad, ADD(100, 3)], writes=True))
    assert (job.status, job.retries) == (JobStatus.BLOCKED, 0)
    assert job.problem.startswith(bad[0].id)
    assert re.search(problem, job.problem)
    assert counted(rig) == {}
    rig.run(deposit(2))
    assert bank.state() == ([1, 0, 0], [2])


@on_every_server
def test_a_fault_in_the_transaction_itself_blocks_and_rolls_back(bank, open_rig):
    rig = open_rig()
    assert rig.run(job_of([ADD(100, 2)], 7, writes=True)).status is JobStatus.BLOCKED
    rig.run(deposit(2))
    assert bank.state() == ([1, 0, 0], [2])


@on_every_server
def test_a_lock_timeout_never_commits_the_first_half(bank, open_rig):
    rig = open_rig(variables=bank.own({"innodb_lock_wait_timeout": 1}, {"lock_timeout": 50}))
    job = job_of([ADD(100, 1), ADD(100, 2), ADD(100, 3)], writes=True)
    with bank.lock(2):
        rig.waiting.append(job)
        rig.until(lambda: job.retries)
    rig.drain()
    assert (job.status, job.statements) == (JobStatus.DONE, 3)
    assert bank.state() == ([1, 1, 1], [])


def test_writes_that_follow_a_deadlock_in_their_batch_are_undone(bank, open_rig):
    rig = open_rig()
    rig.run(job_of([BALANCE(1)]))  # So that the session starts out with autocommit on.
    job = job_of([ADD(100, 1)], [ADD(100, 2), ADD(100, 3)], writes=True)
    with bank.lock(2) as rival:
        # The server undoes the transaction that has done less.
        query(rival, "INSERT INTO note VALUES " + ",".join(f"({n})" for n in range(50)))
        rig.waiting.append(job)
        rig.until(lambda: bank.locked(1))
        rig.idle_for(0.05)
        query(rival, "UPDATE account SET balance = balance WHERE id = 1")
    rig.drain()
    assert (job.status, job.retries) == (JobStatus.DONE, 1)
    assert bank.state() == ([1, 1, 1], [])
    assert counted(rig)[ADD.id] == (3, 3)


@on_every_server
def test_sessions_of_one_engine_wait_for_each_other_without_stalling_it(bank, open_rig):
    rig = open_rig(sessions=2, variables=bank.own({}, {"deadlock_timeout": 10}))
    rig.until_connected(2)
    orders = [(1, 2), (2, 1)] * 10
    jobs = rig.run_all(job_of([ADD(100, a)], [ADD(100, b)], writes=True) for a, b in orders)
    assert {job.status for job in jobs} == {JobStatus.DONE}
    assert bank.state() == ([20, 20, 0], [])


def test_retries_are_bounded(bank, open_rig, monkeypatch):
    monkeypatch.setattr(transaction_runner, "LONGEST_PAUSE_S", 0.001)
    bank.query("""CREATE TRIGGER conflict BEFORE INSERT ON note FOR EACH ROW
        SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 9007, MESSAGE_TEXT = 'Write conflict'""")
    job = open_rig().run(deposit(1))
    assert (job.status, job.retries) == (JobStatus.ERROR, transaction_runner.MAX_RETRIES)
    assert "Write conflict" in job.problem
    assert bank.state() == UNTOUCHED


@on_every_server
def test_each_job_runs_at_its_own_isolation_level(bank, open_rig):
    variable = "tx_isolation" if bank.kind is ServerKind.MARIADB else "transaction_isolation"
    columns = bank.own(
        f"REPLACE(LOWER(@@{variable}), '-', ' '), @@autocommit",
        "current_setting('transaction_isolation'), 0",
    )
    mode = statement(f"SELECT {columns}", TEXT, INT)
    repeatable = Isolation.REPEATABLE_READ
    jobs = open_rig().run_all(
        [
            job_of([mode()], writes=True),
            job_of([mode()], isolation=repeatable),
            job_of([mode()]),
            job_of([mode()], writes=True),
        ]
    )
    committed, repeated, reading, again = (job.outcome[0][0] for job in jobs)
    assert committed == again == ("read committed", 0)
    assert repeated == ("repeatable read", 0)
    assert reading[1] == 1 or reading[0] == bank.own(None, "read committed")


@pytest.mark.parametrize(("batch", "trips"), [(True, (1, 2)), (False, (2, 3))])
@on_every_server
def test_commit_travels_alone_and_no_other_trip_is_spent(bank, proxy, open_rig, batch, trips):
    rig = open_rig(proxy.endpoint, batch_statements=batch)

    def requests_of_second(make_job):
        rig.run(make_job(1))
        proxy.requests.clear()
        rig.run(make_job(2))
        return list(proxy.requests)

    reading = requests_of_second(lambda _: job_of([BALANCE(1), BALANCE(2)]))
    writing = requests_of_second(deposit)
    begins = bank.own(0, not batch)
    assert (len(reading), len(writing) - begins) == trips
    assert b"COMMIT" in writing[-1]
    assert len(writing[-1]) < bank.own(16, 64)
    assert b"autocommit" not in b"".join(reading + writing)


@on_every_server
def test_statements_are_prepared_lazily_once_and_only_if_asked(bank, open_rig, form):
    rig = open_rig()
    rig.run_all([deposit(1), deposit(2)])
    sql = bank.own(
        "SHOW SESSION STATUS LIKE 'Com_stmt_prepare'",
        "SELECT '', COUNT(*) FROM pg_prepared_statements WHERE statement !~ 'pg_prepared'",
    )
    status = statement(sql, TEXT, INT)
    status.counted = False
    ((_, prepared),) = rig.run(job_of([status()])).outcome[0]
    assert prepared == 2 * form["prepared_statements"]


def test_the_limit_on_prepared_statements_is_named_with_its_cure(bank, open_rig, form):
    bank.query("SET GLOBAL max_prepared_stmt_count = 0")
    try:
        job = open_rig().run(deposit(1))
    finally:
        bank.query("SET GLOBAL max_prepared_stmt_count = DEFAULT")
    assert job.status is (JobStatus.BLOCKED if form["prepared_statements"] else JobStatus.DONE)
    assert ("pressure.prepared_statements" in job.problem) == form["prepared_statements"]
