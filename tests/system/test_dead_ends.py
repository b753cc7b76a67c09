"""No wait is silent or endless, and there is a way on from every state."""

import subprocess
import time

import psutil
import pytest

from coordinator.attempt.folder import is_abandoned
from coordinator.scenario.model import Scenario
from coordinator.targets import ownership, waits
from coordinator.targets.ownership import drop_tables
from shared.base.errors import Failure
from shared.db.connections import connect
from shared.db.dialects.mysql import session_setup
from shared.db.errors import DbError
from shared.db.queries import query
from tests.support.cli import Tipoc, stage_environment
from tests.support.fleets import running, settings
from tests.support.servers import tables_in, url_of, wait_until
from tests.support.targets import target_at
from tests.system.conftest import SHORT_RUN


def hold_open(endpoint):
    other = connect(endpoint)
    query(other, "BEGIN")
    query(other, "SELECT * FROM sector")
    return other


@pytest.mark.full
def test_cleanup_names_the_connection_that_it_waits_for(sql_server, tmp_path):
    endpoint = sql_server.unused_database()
    tipoc = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(endpoint)}"')
    tipoc.passes("init")
    with hold_open(endpoint) as other, tipoc.start("cleanup") as cleanup:
        said = cleanup.stderr.readline()
        query(other, "COMMIT")
        assert cleanup.wait() == 0
        assert f"connection {other.thread_id()} (root@" in said
    assert "`sector` is waiting" in said
    assert "metadata lock, for up to 50 s" in said
    assert tables_in(sql_server, endpoint) == {}


def test_the_wait_for_a_table_has_a_limit(mariadb, tmp_path, monkeypatch):
    monkeypatch.setitem(session_setup.PINNED, "lock_wait_timeout", 1)
    target = target_at(endpoint := mariadb.new_database())
    with stage_environment(tmp_path, Scenario("trial", 10 * 2**20)) as env:
        ownership.create_tables(target, env.attempt, ["sector"])
        with hold_open(endpoint), pytest.raises(Failure, match="sector could not be dropped"):
            drop_tables(target, env.attempt)


@pytest.mark.full
def test_the_wait_for_a_frozen_server_is_told_and_has_a_limit(mariadb, monkeypatch):
    for name in ("SILENT_WAIT_S", "SILENCE_LIMIT_S", "_ANSWER_WITHIN_S"):
        monkeypatch.setattr(waits, name, 1)
    target, said, server = target_at(mariadb.endpoint), [], psutil.Process(mariadb.process.pid)
    with waits.WaitWatcher(target, said.append), target.connect(read_timeout=60) as connection:
        server.suspend()
        try:
            with pytest.raises(DbError):
                query(connection, "SELECT SLEEP(1)")
        finally:
            server.resume()
    assert f"Waiting for {mariadb.endpoint.address}, which does not answer" in said[0]
    assert "given up" in said[1]


@pytest.mark.full
@pytest.mark.parametrize("way_on", [["cleanup", "init"], ["init", "cleanup"]])
def test_there_is_a_way_on_after_init_is_killed_while_mariadb_installs(tmp_path, way_on):
    tipoc, root = Tipoc(tmp_path), tmp_path / "attempt"
    with tipoc.start("init", "--attempt-root", root) as init:
        wait_until((root / "data" / "mariadb" / "new").exists)
        init.kill()
    for stage in way_on:
        tipoc.passes(stage, "--attempt-root", root)
    assert (root / "data" / "mariadb").exists() == (way_on[-1] == "init")


def test_only_what_a_killed_init_left_counts_as_abandoned(tmp_path):
    for folder in ("logs", "data/mariadb/new"):
        (tmp_path / folder).mkdir(parents=True)
    assert is_abandoned(tmp_path)
    (tmp_path / "data" / "thesis.txt").touch()
    assert not is_abandoned(tmp_path)


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400M", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)


@pytest.mark.full
def test_a_dead_private_server_and_then_a_full_disk(small_disk):
    tipoc = Tipoc(small_disk, SHORT_RUN + "fleet.local_workers = 1")
    tipoc.passes("init")
    fill(small_disk)
    assert "Free some" in tipoc.refuses("prepare")
    (small_disk / "filler").unlink()
    tipoc.passes("prepare")

    with running(tipoc, "run", *settings(pressure__duration=600)) as run:
        run.until_second(2)
        psutil.Process(int((tipoc.root / "data/mariadb/server.pid").read_text())).kill()
        killed_s = time.monotonic()
        receipt = run.receipt(1)
    assert time.monotonic() - killed_s < 60
    [said] = receipt["failures"]
    assert "stopped while it was in use. It was ended by SIGKILL" in said
    assert "ready for connections" not in said
    assert receipt["partial"]

    fill(small_disk)
    assert "Free some" in tipoc.refuses("run")
    (tipoc.root / "data" / "cleanup-reserve").unlink()  # The first release kept none.
    fill(small_disk)
    tipoc.passes("cleanup")
    assert list((tipoc.root / "data").iterdir()) == []
