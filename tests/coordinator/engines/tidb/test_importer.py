import threading

import pytest
from attrs import evolve

from coordinator.engines.tidb import importer, jobs
from shared.base.errors import Failure
from shared.db.connections import connect
from tests.coordinator.engines.tidb.bench import ROWS, assert_no_secret
from tests.support.s3 import ACCESS_KEY, SECRET_KEY
from tests.support.servers import free_port

pytestmark = pytest.mark.full

ONE_JOB_EACH = sorted((table, "finished") for table in ROWS)


class Killed(Exception):
    pass


def die(_):
    raise Killed


def assert_loaded(bench):
    assert {table: bench.rows(table) for table in ROWS} == ROWS


def test_each_table_gets_one_job_and_its_own_workspace(tidb, s3_server, bench_on):
    bench, progress = bench_on(tidb, s3_server).publish(), []
    receipts = bench.load(progress.append)
    assert_loaded(bench)
    assert sorted(bench.jobs()) == ONE_JOB_EACH
    assert sum(progress) == sum(source.bytes for source in bench.sources.values())
    for table, receipt in receipts.items():
        assert (receipt.rows, receipt.adopted) == (len(ROWS[table]), False)
        assert receipt.global_sort_uri.endswith(f"/sort/{table}")
        assert receipt.detail.sort_confirmed_by_server
    assert_no_secret(repr(receipts))


def test_job_columns_are_read_by_name(standin, bench_on):
    standin.play.newer_job_columns = True
    receipts = bench_on(standin).publish().load()
    assert {table: x.rows for table, x in receipts.items()} == {t: len(x) for t, x in ROWS.items()}


def test_local_sort_overrides_the_servers_workspace(standin, bench_on):
    standin.play.cores = 4
    bench = bench_on(standin).publish()
    bench.sources = {t: evolve(x, sort_workspace=None) for t, x in bench.sources.items()}
    assert {receipt.global_sort_uri for receipt in bench.load().values()} == {None}
    assert {job.statement.options["cloud_storage_uri"] for job in standin.jobs.all} == {""}


def test_a_server_with_its_own_keys_is_sent_none(standin, bench_on):
    standin.play.own_keys = (ACCESS_KEY, SECRET_KEY, None)
    bench = bench_on(standin, object_store={"server_credentials": "own"}).publish()
    bench.load()
    assert_loaded(bench)
    assert not any("key" in job.statement.uri + job.sort_uri for job in standin.jobs.all)


def test_finished_jobs_are_adopted(tidb, bench_on):
    bench = bench_on(tidb).publish()
    bench.load()
    assert [receipt.adopted for receipt in bench.load().values()] == [True] * 3
    assert sorted(bench.jobs()) == ONE_JOB_EACH


def test_a_running_job_is_adopted_though_its_id_was_never_stored(standin, bench_on):
    standin.play.held_tables.add("sector")
    bench = bench_on(standin).publish()
    with pytest.raises(Killed):
        bench.load(die)
    assert dict(bench.jobs())["sector"] in ("pending", "running")
    rounds = threading.Semaphore(3)
    receipts = bench.load(lambda _: rounds.acquire(False) or standin.play.released.set())
    assert receipts["sector"].adopted
    assert sorted(bench.jobs()) == ONE_JOB_EACH
    assert_loaded(bench)


def test_a_job_whose_reply_was_lost_is_not_submitted_again(standin, bench_on):
    standin.play.lost_replies.add("industry")
    bench = bench_on(standin).publish()
    bench.load()
    assert not standin.play.lost_replies
    assert sorted(bench.jobs()) == ONE_JOB_EACH


def test_a_job_that_appears_just_after_we_look_is_followed(standin, bench_on, monkeypatch):
    bench = bench_on(standin).publish()
    bench.load()
    views, look = [{}], jobs.latest_jobs
    monkeypatch.setattr(jobs, "latest_jobs", lambda *x: views.pop() if views else look(*x))
    bench.load()
    assert sorted(bench.jobs()) == ONE_JOB_EACH
    assert_loaded(bench)


def test_after_a_failed_job_only_its_table_is_emptied_and_imported(standin, bench_on):
    standin.play.failing_tables.add("sector")
    bench = bench_on(standin).publish()
    with pytest.raises(Failure, match=r"of sector failed in TiDB.*connection reset") as failure:
        bench.load()
    assert "secret-access-key" in standin.jobs.all[0].message
    assert_no_secret(str(failure.value))
    assert set(bench.receipts) == {"industry", "status_type"}
    assert bench.rows("sector"), "a failed job is kept for inspection"

    standin.play.failing_tables.clear()
    bench.load()
    assert sorted(bench.jobs()) == sorted([*ONE_JOB_EACH, ("sector", "failed")])
    assert_loaded(bench)


def test_a_job_that_loses_a_row_fails_and_is_not_adopted(standin, bench_on):
    standin.play.lost_rows.add("industry")
    bench = bench_on(standin).publish()
    with pytest.raises(Failure, match="imported 2 rows, but 3 were generated"):
        bench.load()
    standin.play.lost_rows.clear()
    assert not bench.load()["industry"].adopted
    assert_loaded(bench)


def test_a_job_from_before_the_table_was_emptied_is_not_adopted(tidb, bench_on):
    bench = bench_on(tidb).publish()
    bench.load()
    bench.sql("TRUNCATE TABLE sector")
    assert not bench.load()["sector"].adopted
    assert_loaded(bench)


def test_a_local_sort_is_not_adopted_as_a_global_one(tidb, bench_on):
    bench = bench_on(tidb).publish()
    planned = bench.sources["sector"]
    bench.sources["sector"] = evolve(planned, sort_workspace=None)
    bench.load()
    bench.sources["sector"] = planned
    assert [table for table, receipt in bench.load().items() if not receipt.adopted] == ["sector"]


def test_rows_that_no_job_explains_are_cleared(tidb, bench_on):
    bench = bench_on(tidb).publish()
    bench.sql("INSERT INTO sector VALUES ('XX', 'Stray')")
    bench.load()
    assert_loaded(bench)


def test_an_error_says_that_tidb_missed_the_store_and_hides_the_echoed_keys(standin, bench_on):
    nowhere = f"http://127.0.0.1:{free_port()}"
    bench = bench_on(standin, object_store={"server_endpoint": nowhere}).publish()
    with pytest.raises(
        Failure, match=f"TiDB, not tipoc, could not use the store at {nowhere}"
    ) as x:
        bench.load()
    assert_no_secret(str(x.value))
    with connect(bench.endpoint) as connection, pytest.raises(Exception, match="secret-access-key"):
        jobs.submit(
            connection, bench.env.scenario, "sector", "", bench.sources["sector"].store, None
        )


@pytest.mark.parametrize(
    ("fault", "cure"),
    [({"cores": 4}, "prepare.global_sort"), ({"log_backup": True}, "Stop log backup")],
)
def test_a_refusal_comes_with_its_cure(standin, bench_on, fault, cure):
    standin.play = evolve(standin.play, **fault)
    with pytest.raises(Failure, match=f"TiDB refused to import sector.*{cure}"):
        bench_on(standin).publish().load()


def test_a_long_outage_says_that_the_jobs_go_on(standin, bench_on, monkeypatch):
    monkeypatch.setattr(importer, "OUTAGE_PATIENCE_S", 0.2)
    bench = bench_on(standin).publish()
    bench.endpoint = evolve(bench.endpoint, port=free_port())
    with pytest.raises(Failure, match="run prepare again to adopt them"):
        bench.load()
