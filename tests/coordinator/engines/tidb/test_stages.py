"""The four stages as a user runs them, through S3, IMPORT INTO and BR."""

import json

import psutil
import pytest

from coordinator.engines.tidb.release import release_in
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.engines.tidb.bench import assert_no_secret
from tests.coordinator.engines.tidb.on_tidb import OnTidb
from tests.coordinator.guard.evidence import assert_valid, unmet
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.servers import free_port, url_of, wait_until


def digests(prepared):
    return {name: table["digest"] for name, table in prepared["tables"].items()}


@pytest.fixture(scope="module")
def local_digests(mariadb, tmp_path_factory):
    url = url_of(mariadb.unused_database())
    scenario = f'size = "10M"\ntarget.url = "{url}"\nfleet.local_workers = 1'
    tipoc = Tipoc(tmp_path_factory.mktemp("local"), scenario)
    tipoc.passes("init")
    return digests(tipoc.passes("prepare"))


@pytest.mark.full
@pytest.mark.timeout(3600)  # A real cluster takes its time over each job.
def test_all_four_stages_and_a_restore_after_cleanup(tidb, minio, local_digests, tmp_path):
    tipoc = OnTidb(tmp_path / "user", tidb, minio)
    component = f"br:{release_in(tidb.version())}"
    manifest = tipoc.passes("init")
    assert manifest["plan"]["baseline"]["tiup_component"] == component
    assert manifest["formal_obstacles"][0] == "size is 10M, under 50G."

    prepared = tipoc.passes("prepare")
    assert digests(prepared) == local_digests
    assert prepared["empty_tables"] == ["trade_request"]
    imports = [table["import"] for table in prepared["tables"].values() if table["rows"]]
    assert len({each["global_sort_uri"] for each in imports}) == 32
    assert {each["executor"] for each in imports} == {"tidb_import_into_file"}
    assert prepared["statistics"]["validated"]
    assert prepared["stored_bytes"] is prepared["tables"]["trade"]["stored_bytes"] is None
    assert "TiDB only estimates" in prepared["stored_bytes_reason"]
    assert prepared["baseline"]["tiup_component"] == component

    first = tipoc.passes("run")
    assert first["throughput"]["executed_statement_count"] > 0
    tipoc.passes("cleanup", "--set", 'cleanup.drop=["database", "source", "sort_workspace"]')
    assert {key.split("/")[2] for key in minio.keys(tipoc.bucket)} == {"backup"}
    restored = tipoc.passes("run", "--set", "pressure.restore=true")
    assert '"restore", "full"' in json.dumps(restored)
    assert restored["restore"]["balance"]["settled"]

    tipoc.passes("cleanup")
    assert minio.keys(tipoc.bucket) == minio.open_uploads(tipoc.bucket) == []
    assert unmet(assert_valid(tipoc.root)) == {1, 7, 8}
    tipoc.assert_no_secret_in_files()


@pytest.mark.full
def test_layout_2_survives_a_kill_a_failed_job_and_a_reload(
    standin, moto_s3, local_digests, tmp_path
):
    standin.play.newer_job_columns = True
    tipoc = OnTidb(tmp_path / "user", standin, moto_s3)
    tipoc.passes("init", "--set", "prepare.layout_version=2", "--set", "baseline.kind=reload")
    standin.play.failing_tables.add("sector")
    tipoc.killed_during_import(standin)

    with tipoc.start("prepare") as resumed:
        assert any(
            "Adopting" in line and "of trade, which is running" in line for line in resumed.stderr
        )
        standin.play.released.set()
        message = resumed.stderr.read()
    assert resumed.returncode == 1
    assert "of sector failed in TiDB" in message
    assert_no_secret(message)

    standin.play.failing_tables.clear()
    prepared = tipoc.passes("prepare")
    assert digests(prepared) == local_digests
    assert prepared["tables"]["trade"]["import"]["adopted"]
    assert [name for name, table in prepared["tables"].items() if not table["resumed"]] == [
        "sector"
    ]
    imported = [job.table for job in standin.jobs.all[1:] if job.table != "sector"]  # After init's.
    assert len(imported) == len(set(imported)) == 31

    tipoc.passes("run", "--set", "pressure.restore=true", "--set", "pressure.transport=plain")
    assert [job.status for job in standin.jobs.all if job.table == "trade"] == ["finished"] * 2
    tipoc.assert_no_secret_in_files()


@pytest.mark.full
def test_cleanup_cancels_the_jobs_of_a_killed_prepare(standin, moto_s3, tmp_path):
    tipoc = OnTidb(tmp_path / "user", standin, moto_s3)
    tipoc.passes("init")
    tipoc.killed_during_import(standin)
    tipoc.passes("cleanup")
    assert [job.status for job in standin.jobs.all if job.table == "trade"] == ["cancelled"]
    assert moto_s3.keys(tipoc.bucket) == []


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_load_data_works_and_striped_trades_outlive_a_worker(
    tidb, moto_s3, local_digests, tmp_path
):
    tipoc = OnTidb(tmp_path / "user", tidb, moto_s3)
    executor = "prepare.import_executor=mysql_load_data"
    tipoc.passes("init", "--set", executor, "--set", "baseline.kind=reload")
    assert digests(tipoc.passes("prepare")) == local_digests

    split = settings(pressure__presplit="true", pressure__duration=OPEN_ENDED)
    with running(tipoc, "run", *split, *settings(fleet__local_workers=2)) as run:
        wait_until(lambda: run.process.poll() is not None or len(stripes_in(tipoc)) == 16, 600)
        psutil.Process(run.until_second(0)["workers"][0]["pid"]).kill()
        run.until(lambda now: now["worker_counts"]["fenced"], "the worker to be fenced")
        receipt = run.finish().receipt()
    leases = receipt["leases"]
    assert (len(leases["lost_workers"]), leases["trade_id_stripes"]) == (1, 16)
    assert stripes_in(tipoc) == {leases["first_trade_id"] + n * 10**9 for n in range(16)}
    assert receipt["presplit"]["regions"] > 0
    assert tipoc.passes("run", "--set", "pressure.audit=full")["presplit"] is None
    assert_valid(tipoc.root)


def stripes_in(tipoc):
    sql = "SELECT DISTINCT t_id DIV 1000000000 FROM trade WHERE t_id >= 200100000000000"
    with connect(tipoc.endpoint) as connection:
        return {stripe * 10**9 for (stripe,) in query(connection, sql)}


def test_init_gives_all_problems_at_once_and_changes_nothing(standin, moto_s3, tmp_path):
    standin.play.cores = 4
    tipoc = OnTidb(tmp_path / "user", standin, moto_s3)
    nowhere = f"object_store.server_endpoint=http://127.0.0.1:{free_port()}"
    message = tipoc.refuses("init", "--set", nowhere, "--set", "baseline.tiup_component=br:v7.5.0")
    for words in ("the largest has 4", "TiDB, not tipoc, could not use", "is BR v7.5.0"):
        assert words in message
    with connect(standin.endpoint) as connection:
        assert (tipoc.endpoint.database,) not in query(connection, "SHOW DATABASES")
    assert moto_s3.keys(tipoc.bucket) == []
    assert not list(tipoc.folder.glob("runs/*/*"))
