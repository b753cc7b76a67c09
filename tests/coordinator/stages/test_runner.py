"""How a stage ends, on a private MariaDB under a Mac's limits and in an awkward folder."""

import json
import resource
import signal
import stat
import sys
from contextlib import suppress

import psutil
import pytest

from coordinator.attempt.folder import runtime_folder
from coordinator.evidence.files import sha256_of
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.support.cli import TIPOC, Tipoc
from tests.support.receipts import put_receipt
from tests.support.servers import wait_until

LONG_SQL = """
from coordinator.engines.open_target import open_target
from shared.db.queries import query
def execute(env, receipt):
    with open_target(env) as target:
        {}
"""
ON_MAIN_THREAD = LONG_SQL.format('query(target.connect(), "SELECT SLEEP(900)")')
IN_PARALLEL = LONG_SQL.format('target.parallel(query, ["SELECT SLEEP(900)"] * 9, 3)')


def few_files():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner") / "mes données: 1"
    long_temporary = folder / ("t" * 120)
    long_temporary.mkdir(parents=True)
    cli = Tipoc(folder, env={"TMPDIR": str(long_temporary)})
    cli.passes("init", preexec_fn=few_files)
    yield cli
    cli.program = TIPOC
    cli.passes("cleanup")
    assert not any((cli.root / "data").iterdir())


@pytest.fixture
def scripted(opened):
    (opened.root / "prepare.json").unlink(missing_ok=True)  # A passed prepare is not run again.

    def scripted(source):
        opened.program = [sys.executable, "-m", "tests.support.scripted_stage"]
        opened.env["STAGE_SOURCE"] = source
        return opened

    return scripted


def private_connection(cli):
    socket = runtime_folder(cli.root) / "mariadb.sock"
    return connect(Endpoint("root", "tipoc", unix_socket=str(socket)))


def sleeping(cli):
    with suppress(Exception), private_connection(cli) as connection:
        return "SELECT SLEEP(900)" in [row[7] for row in query(connection, "SHOW PROCESSLIST")]


def all_gone(processes):
    with suppress(psutil.NoSuchProcess):
        return all(not x.is_running() or x.status() == psutil.STATUS_ZOMBIE for x in processes)


@pytest.mark.parametrize(
    ("number", "source"),
    [(signal.SIGINT, ON_MAIN_THREAD), (signal.SIGTERM, IN_PARALLEL)],
    ids=["ctrl-c", "sigterm"],
)
def test_a_signal_during_long_sql_leaves_a_receipt_and_no_process(scripted, number, source):
    cli = scripted(source)
    with cli.start("prepare", "--json") as stage:
        try:
            wait_until(lambda: sleeping(cli))
            children, runtime = psutil.Process(stage.pid).children(True), runtime_folder(cli.root)
            stage.send_signal(number)
            stdout, stderr = stage.communicate(timeout=60)
        finally:
            stage.kill()
    assert stage.returncode == 130, stderr
    assert json.loads(stdout)["status"] == "interrupted"
    assert json.loads(stdout) == json.loads((cli.root / "prepare.json").read_text())
    assert "Traceback" not in stderr
    assert len(children) == 2
    assert all_gone(children)
    assert not runtime.exists()


def test_the_server_is_private_and_ends_with_a_killed_stage(scripted):
    cli = scripted(ON_MAIN_THREAD)
    with cli.start("prepare") as stage:
        try:
            wait_until(lambda: sleeping(cli))
            children, runtime = psutil.Process(stage.pid).children(True), runtime_folder(cli.root)
            assert stat.S_IMODE(runtime.stat().st_mode) == 0o700
            with private_connection(cli) as connection:
                sql = "SELECT @@skip_networking, @@innodb_flush_log_at_trx_commit"
                assert query(connection, sql) == [(1, 1)]
            assert "Another tipoc stage is at work" in cli.refuses("cleanup")
        finally:
            stage.kill()
    wait_until(lambda: all_gone(children))
    scripted(LONG_SQL.format('query(target.connect(), "SELECT * FROM trade")')).passes("prepare")
    assert not runtime.exists()


def test_a_full_disk_is_one_sentence_and_the_stage_can_be_run_again(scripted):
    cli = scripted(
        'def execute(env, receipt): raise OSError(28, "No space left on device", "x.csv")'
    )
    result = cli.run("prepare", "--json", "--set", "cleanup.drop=source")
    assert result.returncode == 1
    assert json.loads(result.stdout)["failures"] == [
        "The disk is full at x.csv. Free some space, and run the stage again."
    ]
    assert """Next:     tipoc prepare trial.toml --set 'cleanup.drop=["source"]'""" in result.stderr
    assert not (cli.root / "data" / "reserve").exists()
    assert "Traceback" in (cli.root / "logs" / "prepare.log").read_text()
    scripted("def execute(env, receipt): pass").passes("prepare")
    assert (cli.root / "data" / "reserve").exists()


def test_a_refused_run_leaves_no_folder_and_a_failed_one_is_chained_and_reported(scripted):
    cli = scripted(
        'from shared.base.errors import *\ndef execute(env, receipt): raise Refusal("No.")'
    )
    put_receipt(cli.root, "prepare.json")
    assert cli.refuses("run") == "error: No.\n"
    assert not (cli.root / "runs").exists()
    result = scripted(
        """def execute(env, receipt):
        receipt.seal(receipt.folder / "side")
        (receipt.folder / "side").write_text("as it ends")
        env.findings.fail("too_slow", "Too slow.")\nimport json\ndef finish(env, path):
        path.with_name("report").write_text(json.loads(path.read_text())["status"])"""
    ).run("run", "--json")
    assert result.returncode == 1
    receipt = json.loads(result.stdout)
    assert receipt["findings"] == [{"code": "too_slow", "severity": "failure", "text": "Too slow."}]
    assert list(receipt["previous"]) == ["manifest.json", "prepare.json"]
    assert receipt["files"] == {"runs/0001/side": sha256_of(cli.root / "runs/0001/side")}
    assert (cli.root / "runs/0001/report").read_text() == "fail"
    (cli.root / "runs").rename(cli.root / "set-aside")
