"""`target.global` in whole stages, as a session of the test's own sees it."""

import signal

import pytest

from tests.coordinator.guard.evidence import assert_valid
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.marks import on_each_family
from tests.support.servers import global_settings, url_of
from tests.system.conftest import ONE_WORKER, SHORT_RUN
from tests.system.survival import sql, text_of

pytestmark = pytest.mark.full
FLUSH = "innodb_flush_log_at_trx_commit"
UNFLUSHED = {"mysql": (FLUSH, "0"), "postgresql": ("synchronous_commit", "off")}
LIGHT = settings(pressure__rate=50, pressure__concurrency=2)


def seen(tipoc, name):
    is_postgresql = tipoc.endpoint.protocol == "postgresql"
    return str(sql(tipoc, f"SHOW {name}" if is_postgresql else f"SELECT @@global.{name}")[0][0])


def setting(tipoc, name, value):
    chosen = settings(pressure__duration=OPEN_ENDED, **{f"target__global__{name}": value})
    return running(tipoc, "run", *LIGHT, *chosen)


@on_each_family("prepared")
def test_the_old_value_comes_back_however_a_run_ends(prepared):
    name, value = UNFLUSHED[prepared.endpoint.protocol]
    old = seen(prepared, name)
    assert old != value

    with setting(prepared, name, value) as stage:
        stage.until_second(0)
        stage.process.kill()
    assert seen(prepared, name) == value
    assert f"Put back {name} = {old}" in prepared.run("run", "--dry-run").stdout
    cleanup = prepared.passes("cleanup", "--set", "cleanup.drop=[]")
    (prepared.root / "cleanup.json").unlink()  # Other tests go on with this attempt.
    assert f"Put back {name} = {old}" in text_of(cleanup, "globals_put_back")
    assert seen(prepared, name) == old

    with setting(prepared, name, value) as stage:
        stage.until_second(0)
        stage.process.send_signal(signal.SIGINT)
        stage.receipt(130)
    assert seen(prepared, name) == old

    with setting(prepared, name, value) as stage:
        stage.until_second(1)
        assert seen(prepared, name) == value
        receipt = stage.finish().receipt()
    assert seen(prepared, name) == old
    record = {"asked": value, "value": value, "old_value": old, "changed": {}}
    assert receipt["global_variables"] == {name: record}
    assert receipt["server"]["variables"][name] == value
    assert receipt["conditions"]["variables"][name] == value
    assert receipt["conditions"]["scenario"]["target.global"] == f"{name} = {value}"
    assert f"{name} = {value}" in text_of(receipt, "not_durable")
    report = (newest_run(prepared) / "report.html").read_text()
    assert f"{name} = {value} (set by tipoc, in place of {old})" in report
    assert_valid(prepared.root)


def test_a_value_that_is_lost_in_mid_window_fails_it(prepared, mariadb):
    with global_settings(mariadb, **{FLUSH: 2}), setting(prepared, FLUSH, 0) as stage:
        stage.until_second(1)
        sql(prepared, f"SET GLOBAL {FLUSH} = 1")
        receipt = stage.finish().receipt(1)
        assert seen(prepared, FLUSH) == "1"
    assert "was 0 as the window opened, and 1 at" in text_of(receipt, "global_not_in_effect")
    assert FLUSH in text_of(receipt, "global_left")


def test_init_refuses_first(mariadb, tmp_path):
    scenario = f'{SHORT_RUN}target.url = "{url_of(mariadb.unused_database())}"'
    tipoc = Tipoc(tmp_path, f'{scenario}\ntarget.global.innodb_flush_method = "fsync"')
    assert "Only a restart changes it" in tipoc.refuses("init")
    assert not (tmp_path / "runs").exists()


def test_the_private_server_keeps_each_cells_values_through_its_restores(tmp_path):
    sweep = """
        pressure.mode = "sweep"
        [sweep]
        rounds = 1
        restore = "each"
        confirm = false
        cases = [
            {name = "own"},
            {name = "set", target.global = {log_bin = true, innodb_buffer_pool_size = "8M"}},
        ]"""
    tipoc = Tipoc(tmp_path, f"{SHORT_RUN}{ONE_WORKER}{sweep}")
    for stage in ("init", "prepare"):
        tipoc.passes(stage)
    [only] = tipoc.passes("run", *LIGHT, *settings(pressure__duration=1))["rounds"]
    found = {
        cell: (
            x["restore"]["kind"],
            *(y["value"] for _, y in sorted(x["global_variables"].items())),
        )
        for cell, x in zip(only["order"], only["trials"], strict=True)
    }
    assert found == {0: ("files", str(256 * 2**20), "OFF"), 1: ("files", str(8 * 2**20), "ON")}
    assert_valid(tipoc.root)
    tipoc.passes("cleanup")
    assert not (tipoc.root / "data" / "mariadb").exists()
