"""A cleanup leaves what the user has made in the private MariaDB."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from coordinator.attempt.folder import runtime_for
from coordinator.engines.private import contents as private_contents
from coordinator.engines.private.server import find_programs, private_server
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.coordinator.load.loads import Load
from tests.support.cli import TIPOC
from tests.support.servers import wait_until
from tests.system.survival import codes

MINE = {
    "CREATE DATABASE `my-notes`": "database my-notes",
    "CREATE TABLE `my-notes`.kept SELECT 7 AS a": "database my-notes",
    "CREATE VIEW mine AS SELECT 1": "table tipoc.mine",
    "ALTER TABLE sector COMMENT = 'mine now'": "table tipoc.sector",
    "SELECT 1 INTO OUTFILE 'mine.csv'": "the file tipoc/mine.csv",
    "CREATE USER me@localhost": "account me@localhost",
    "CREATE FUNCTION f() RETURNS INT RETURN 1": "function tipoc.f",
}
UNDO = (
    *("DROP DATABASE `my-notes`", "DROP VIEW mine", "DROP TABLE sector"),
    *("DROP USER me@localhost", "DROP FUNCTION f"),
)
ON_A_FULL_DISK = """
import shutil, types
from coordinator.cli import main
shutil.disk_usage = lambda path: types.SimpleNamespace(free=0)
main()
"""


def in_server(load, *statements):
    env = load.environment("run")
    with (
        runtime_for(env.attempt),
        private_server(env) as server,
        connect(server.endpoint) as connection,
    ):
        return [query(connection, each) for each in statements]


@pytest.mark.full
def test_the_server_stays_for_as_long_as_it_holds_anything_of_the_users(tmp_path, monkeypatch):
    load = Load(tmp_path, None, schema__table_options__trade="PARTITION BY KEY () PARTITIONS 2")
    in_server(load, *MINE, "CREATE TRIGGER t BEFORE INSERT ON broker FOR EACH ROW SET @a = 1")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        by_files = private_contents.of_stopped_server(load.environment("cleanup"))
    assert set(by_files) == set(list(MINE.values())[:5])
    load.program = [sys.executable, "-c", ON_A_FULL_DISK]
    receipt = load.passes("cleanup")
    assert ("database" in receipt["gone"], codes(receipt)) == (False, ["data_remains"])
    load.program = TIPOC

    [kept] = (each["what"] for each in load.passes("cleanup")["kept"])

    assert [name for name in MINE.values() if name not in kept] == []
    program, *options = shlex.split(kept.split("`")[1])
    program = shutil.which(program) or find_programs()[0]
    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as by_hand:
        try:
            monkeypatch.chdir(load.root / "data/mariadb/data")
            wait_until(Path("by-hand.sock").exists)
            with connect(Endpoint("root", "my-notes", unix_socket="by-hand.sock")) as connection:
                assert query(connection, "SELECT a FROM kept") == [(7,)]
        finally:
            monkeypatch.chdir(tmp_path)
            by_hand.terminate()
    found = in_server(load, "SELECT a, f() FROM `my-notes`.kept", "SHOW TABLES", *UNDO)
    assert found[:2] == [[(7, 1)], [("mine",), ("sector",)]]
    (load.root / "data/mariadb/data/tipoc/mine.csv").unlink()
    assert load.passes("cleanup")["kept"] == []
    assert list((load.root / "data").iterdir()) == []
