"""After each kind of failure, the command that a stage suggests works when it is pasted."""

import json
import re
import signal

import pytest

from tests.support.cli import Tipoc
from tests.support.fleets import newest_run, running, settings
from tests.support.next_line import next_line
from tests.support.proxy import Proxy
from tests.support.servers import url_of, wait_until
from tests.system.conftest import ONE_WORKER, SHORT_RUN
from tests.system.survival import sql

pytestmark = pytest.mark.full
# It leaves a test the time to act, and costs little when it is repeated.
LEISURELY = settings(pressure__duration=6, pressure__rate=20)


def failed(tipoc, stage, *arguments):
    ended = tipoc.run(stage, *arguments)
    assert ended.returncode == 1, ended.stderr
    return ended.stderr


def test_a_run_that_the_server_failed_is_repeated_with_its_tables_of_settings(prepared):
    arguments = ["--set", "pressure.mix={trade_order=1}", "--set", "pressure.max_p99={all='1h'}"]
    sql(prepared, "ALTER TABLE trade_request ADD CONSTRAINT spoilt CHECK (tr_qty < 0)")
    try:
        said = failed(prepared, "run", *arguments)
    finally:
        sql(prepared, "ALTER TABLE trade_request DROP CONSTRAINT spoilt")
    prepared.paste_next(said)
    receipt = json.loads((newest_run(prepared) / "receipt.json").read_text())
    assert receipt["departures"] == ["The mix is trade_order = 1."]


def test_an_interrupted_run_is_repeated(prepared):
    with running(prepared, "run", *LEISURELY, *settings(label="it's 1.10")) as stage:
        stage.until_second(0)
        stage.process.send_signal(signal.SIGINT)
        stage.receipt(status=130)
    prepared.paste_next(stage.stderr)
    assert "it's 1.10" in (newest_run(prepared) / "manifest.json").read_text()


def test_a_failed_audit_is_followed_by_a_restore(prepared):
    with running(prepared, "run", *LEISURELY, *settings(pressure__restore="false")) as stage:
        stage.until_second(0)
        sql(prepared, "UPDATE broker SET b_num_trades = b_num_trades + 1")
        stage.receipt(status=1)
    assert re.findall(r"--set pressure\.restore=(\S+)", next_line(stage.stderr)) == ["true"]
    prepared.paste_next(stage.stderr)


def test_init_and_prepare_go_on_after_the_server_was_lost(mariadb, tmp_path):
    with Proxy(mariadb.unused_database()) as proxy:
        tipoc = Tipoc(tmp_path, f'{SHORT_RUN}{ONE_WORKER}target.url = "{url_of(proxy.endpoint)}"')
        proxy.cut_at(b"CREATE TABLE `security`", "before")
        assert "cleanup passed" in tipoc.paste_next(failed(tipoc, "init"))
        tipoc.passes("init")
        proxy.cut_at(b"ANALYZE TABLE", "before")
        assert "prepare passed" in tipoc.paste_next(failed(tipoc, "prepare"))
        proxy.cut_at(b"DROP TABLE", "before")
        said = tipoc.paste_next(failed(tipoc, "cleanup", *settings(cleanup__drop="database")))
        assert (tipoc.root / "data" / "source").exists()
        assert next_line(said) is None, "the guard would find no run"


def test_sessions_that_are_slow_to_open_are_counted_meanwhile(prepared):
    def hold_sessions_up(data):
        if b"GET_LOCK('tipoc-" in data and "sessions_assigned" in journal():
            wait_until(lambda: told)
        return data

    def journal():
        new = set(prepared.root.glob("runs/*/events.jsonl")) - earlier
        return "".join(each.read_text() for each in new)

    told, earlier = [], set(prepared.root.glob("runs/*/events.jsonl"))
    with Proxy(prepared.endpoint) as proxy:
        proxy.edit_request = hold_sessions_up
        with running(prepared, "run", *settings(target__url=url_of(proxy.endpoint))) as stage:
            told.append(next(x for x in stage.process.stderr if "the sessions to open" in x))
            stage.receipt()
    assert told[0].endswith("s so far. 0 of 13 are open.\n")
