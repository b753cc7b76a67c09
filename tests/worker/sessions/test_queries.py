"""A user's query on each server and transport."""

from datetime import date

import psutil
import pytest

from coordinator.scenario.model import PressureSettings, Scenario, TargetSettings
from coordinator.scenario.queries.declarations import declarations_of
from coordinator.scenario.query_keys import QuerySettings
from shared.db.connections import DIALECTS
from shared.workload.queries import Source
from tests.support.proxy import Proxy
from tests.support.servers import url_of
from tests.support.sessions import Rig
from tests.worker.sessions.bank import Bank
from worker.sessions.engine import Job, JobStatus
from worker.transactions.queries import query_procedure

HOSTILE = "'); DELETE FROM note; -- \\' é %s ? $1"


@pytest.fixture
def bank(any_server):
    with Bank(any_server) as bank:
        yield bank


def own(bank, mysql, postgresql):
    return postgresql if bank.endpoint.protocol == "postgresql" else mysql


def job_of(bank, *sql, **keys):
    """Each placeholder gets its first value."""
    pressure = PressureSettings(queries={"mine": QuerySettings(sql, weight=1, **keys)})
    scenario = Scenario("x", 0, target=TargetSettings((url_of(bank.endpoint),)))
    [declared] = declarations_of(scenario, pressure)
    values = [x.choices[0] if x.choices else x.low for x in declared.query.inputs]
    tried = [
        date(1970, 1, 1) if each.source is Source.DATE else value
        for each, value in zip(declared.query.inputs, values, strict=True)
    ]
    dialect = DIALECTS[bank.kind]
    for statement in declared.query.statements:
        dialect.try_statement(bank.connection, statement, tried)
    return Job(query_procedure(declared, dialect.begin_reading(declared.isolation)), values)


def test_text_goes_as_written_and_values_as_values(bank, open_rig):
    bank.query("CREATE TABLE said (n INT, words VARCHAR(200))")
    insert = (
        "-- A note.\nINSERT INTO said VALUES (1-{int:-2..5}, {choice:" + HOSTILE + "}),\n"
        "  ({int:-2..5}, REPEAT('{a:int}  100%s FORCE INDEX (i) IFNULL(', {int:1..1})) -- Done."
    )
    read = "select * from said LIMIT {int:5..9} -- All."
    rig = open_rig(index_hints=False)
    rig.engine.timer.measuring = True
    jobs = rig.run_all(
        [job_of(bank, insert, read, writes=True), job_of(bank, read, read, rows="2..2")]
    )
    assert [(job.status, job.statements) for job in jobs] == [(JobStatus.DONE, 2)] * 2
    written = [(-2, "{a:int}  100%s FORCE INDEX (i) IFNULL("), (3, HOSTILE)]
    assert bank.query("SELECT * FROM said ORDER BY n") == written
    timings = rig.engine.timer.timings({}, True)
    assert set(timings.statements) == {"user.mine.1", "user.mine.2"}
    wrong = rig.run(job_of(bank, read, rows="3..9"))
    assert (wrong.status, wrong.problem[:20]) == (JobStatus.WRONG_ANSWER, "user.mine.1: 2 rows,")


def test_what_the_check_accepts_of_dates_and_negative_numbers_also_runs(bank, open_rig):
    sql = (
        "SELECT 1 FROM account WHERE {date} - INTERVAL '1' DAY < {date} "
        "AND EXTRACT(YEAR FROM {date}) = 1970 AND id!={int:-2..2}AND id = 1"
    )
    job = open_rig().run(job_of(bank, sql, rows="1..1"))
    assert (job.status, job.problem) == (JobStatus.DONE, "")


def test_a_select_cannot_write_through_a_function_and_that_is_no_outage(bank, open_rig):
    body = "INSERT INTO note VALUES (1); RETURN 1; END"
    bank.query(
        "CREATE FUNCTION noting() RETURNS INT "
        + own(bank, f"DETERMINISTIC BEGIN {body}", f"LANGUAGE plpgsql AS 'BEGIN {body}'")
    )
    rig = open_rig()
    refused = rig.run(job_of(bank, "SELECT noting()"))
    assert (refused.status, rig.events, bank.state()[1]) == (JobStatus.BLOCKED, [], [])
    assert "writes = true" in refused.problem
    assert rig.run(job_of(bank, "SELECT noting()", writes=True)).status is JobStatus.DONE
    assert bank.state()[1] == [1]


def test_a_large_answer_is_counted_and_not_kept(bank, open_rig):
    """It is 157 MB, in 19,683 rows."""
    tables = ", ".join(f"account a{n}" for n in range(9))
    large = f"SELECT REPEAT('x', 8000 + a0.id) FROM {tables}"
    rig, process = open_rig(), psutil.Process()
    rig.run(job_of(bank, "SELECT 1"))
    rig.engine.timer.measuring = True
    rig.waiting += (
        jobs := [job_of(bank, large, rows="19683..19683"), job_of(bank, "SELECT 1", rows="1..1")]
    )
    before = most = process.memory_info().rss

    def is_done():
        nonlocal most
        most = max(most, process.memory_info().rss)
        return len(rig.ended) == 3

    rig.until(is_done)
    assert [(job.status, job.problem) for job in jobs] == [(JobStatus.DONE, "")] * 2
    assert most - before < 50 * 2**20


def test_a_commit_whose_reply_is_lost_is_unknown_and_not_repeated(bank):
    with Proxy(bank.endpoint) as proxy, Rig([proxy.endpoint], bank.kind) as rig:
        rig.run(job_of(bank, "SELECT 1", writes=True))  # Setting the level says COMMIT too.
        proxy.cut_at(own(bank, b"COMMIT", b"COMMIT\0"), "after")
        job = rig.run(job_of(bank, "UPDATE account SET balance = balance + 1", writes=True))
    assert (job.status, job.retries) == (JobStatus.UNKNOWN, 0)
    assert bank.state()[0] == [1, 1, 1]
