"""The stages on a small disk of their own, which really fills up."""

import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from coordinator.targets.database_lock import DatabaseLock
from tests.coordinator.guard.evidence import assert_valid, outcomes
from tests.support.cli import TIPOC, Tipoc
from tests.support.fleets import running
from tests.support.servers import url_of, wait_until

pytestmark = pytest.mark.full


@contextmanager
def small_disk(folder):
    """Yields the words that run a command where `folder` is that disk, and a way in from here."""
    folder.mkdir()
    script = 'mount -t tmpfs -o size=64m none "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount"]
        enter += ["--preserve-credentials", f"--wdns={folder.parent}"]
        yield enter, Path(f"/proc/{holder.pid}/root{folder}")


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    yield
    (disk / "filler").unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_a_full_disk_is_said_in_words_and_each_stage_can_be_run_again(tmp_path, mariadb):
    tipoc = Tipoc(
        tmp_path,
        f'size = "10M"\ntarget.url = "{url_of(mariadb.unused_database())}"\n'
        "fleet.local_workers = 1\npressure = {concurrency = 2, warmup = 0, duration = 2}",
    )
    where = ("--attempt-root", tmp_path / "disk/attempt")
    with small_disk(tmp_path / "disk") as (enter, disk):
        tipoc.program, tipoc.folder_as_seen = [*enter, *TIPOC], disk.parent
        tipoc.passes("init", *where)
        with filled(disk):
            assert "The disk is full" in tipoc.refuses("prepare", *where)
        tipoc.passes("prepare", *where)

        journal = disk / "attempt/runs/0001/events.jsonl"
        with running(tipoc, "run", *where) as run:
            wait_until(lambda: journal.exists() and "ce_tokens" in journal.read_text(), 200)
            with filled(disk):
                assert "The disk is full" in run.receipt(status=1)["failures"][0]
        tipoc.passes("run", *where)
        with filled(disk):
            tipoc.passes("cleanup", *where)
        shutil.copytree(disk / "attempt", tmp_path / "copy")
    assert outcomes(assert_valid(tmp_path / "copy")) == ["failed", "passed"]


def test_a_stage_is_refused_while_another_holds_its_database(tmp_path, mariadb):
    endpoint = mariadb.unused_database()
    tipoc = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(endpoint)}"')
    with DatabaseLock(lambda: endpoint, print):
        assert "Another tipoc stage" in tipoc.refuses("init")
    assert not (tmp_path / "runs").exists()
