"""Events that change the schema: what they cost, and what they leave. The tests run in order."""

import json
import signal
import sys

import pytest

from coordinator.guard.judge import judge
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.guard.evidence import Evidence, assert_valid, objections
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.servers import url_of, wait_until
from tests.system.conftest import prepared_on
from tests.system.survival import codes, intervals, sql, text_of

pytestmark = pytest.mark.full
INDEX = "CREATE INDEX i_mine ON trade (t_qty, t_dts)"
ADDED = "Table trade has the added index i_mine (t_qty,t_dts)."
NAME = "add <b>index</b>"
QUIET = settings(pressure__mix="{trade_status = 1}", pressure__duration=OPEN_ENDED)
BY_COMMAND = """
import sys, MySQLdb
link = MySQLdb.connect(host="127.0.0.1", port=int(sys.argv[1]), user="root", database=sys.argv[2])
link.cursor().execute("CREATE INDEX i_cmd ON broker (b_num_trades)")
"""


@pytest.fixture(scope="module")
def world(mariadb, tmp_path_factory):
    more = "pressure.rate = 100\npressure.concurrency = 2"
    return prepared_on(tmp_path_factory.mktemp("events"), mariadb.unused_database(), more)


def events(*each):
    tables = (", ".join(f"{key} = {json.dumps(x)}" for key, x in event.items()) for event in each)
    return settings(pressure__events=f"[{', '.join(f'{{{x}}}' for x in tables)}]")


def own_indexes(tipoc):
    view = "information_schema.statistics WHERE table_schema = DATABASE()"
    found = {name for (name,) in sql(tipoc, f"SELECT index_name FROM {view}")}
    return found & {"i_mine", "i_more", "i_never", "i_cmd"}


def is_waiting(tipoc):
    view = "information_schema.processlist WHERE db = DATABASE()"
    return bool(sql(tipoc, f"SELECT 1 FROM {view} AND info LIKE 'CREATE INDEX i_never%'"))


def test_an_index_has_an_impact_that_the_intervals_bear_out(world, tmp_path):
    event = {"at": 2, "name": NAME, "sql": ["SET @pause = SLEEP(3)", INDEX]}
    with running(world, "run", *events(event), *settings(pressure__duration=OPEN_ENDED)) as stage:
        stage.until(lambda now: "command_ended" in str(now["events"]), "the event's end")
        stage.for_seconds(2)
        receipt = stage.finish().receipt()
    [event], rows = receipt["events"], intervals(world)
    start, end = event["second"], event["second"] + event["seconds"]
    before, during, after = (event["impact"][x] for x in ("before", "during", "after"))
    assert (before["second"], before["seconds"]) == (0, int(start))
    assert during["second"] + during["seconds"] == int(end)
    assert after["second"] + after["seconds"] == len(rows)
    for part, timed_stop in ((before, int(start)), (during, after["second"]), (after, len(rows))):
        counted = [int(x["transactions"]) for x in rows[part["second"] :][: part["seconds"]]]
        assert part["transactions_per_second"] == sum(counted) / len(counted)
        timed = [x for x in rows[part["second"] : timed_stop] if x["max_ms"]]
        assert part["max_ms"] == max((float(x["max_ms"]) for x in timed), default=None)
        p99s = [float(x["p99_ms"]) for x in timed]
        assert not timed or min(p99s) <= part["p99_ms"] <= 1.01 * max(p99s)
    assert own_indexes(world) == {"i_mine"}
    assert receipt["departures"] == [
        "pressure.events has 2 SQL statements.",
        f"The schema changed in the window. {ADDED}",
    ]
    assert f"Event:    {NAME} took" in stage.stderr
    page = (newest_run(world) / "report.html").read_text()
    assert '<rect class="event"' in page
    assert "add &lt;b&gt;index&lt;/b&gt; took" in page
    assert NAME not in page
    assert_valid(world.root)

    for number, (path, value, check) in enumerate(
        [
            ("events/0/impact/during/transactions_per_second", lambda x: x + 1, "impact"),
            ("events/0/impact/before/p99_ms", 0.001, "impact"),
            ("events/0/impact/after/seconds", lambda x: x + 1, "impact"),
            ("events/0/impact/during", None, "impact"),
            ("events/0/impact", None, "impact"),
            ("standard", True, "receipt"),
        ]
    ):
        forged = Evidence(tmp_path / str(number), world.root)
        forged.set("runs/0001/receipt.json", path, value)
        assert check in objections(judge(forged.reseal().root)), path


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_sql_does_not_outlive_a_run_that_is_stopped(world, how):
    statements = [
        "SET lock_wait_timeout = 600",
        "DROP INDEX IF EXISTS i_more ON broker",
        f"CREATE INDEX i_more ON broker ({'b_name' if how is signal.SIGINT else 'b_st_id'})",
        "CREATE INDEX i_never ON sector (sc_name)",
    ]
    with connect(world.endpoint, autocommit=False) as holder:
        query(holder, "SELECT * FROM sector")
        with running(world, "run", *QUIET, *events({"at": 0, "sql": statements})) as stage:
            wait_until(lambda: is_waiting(world), 200, "the statement")
            stage.process.send_signal(how)
            if how is signal.SIGINT:
                stage.receipt(status=130)
        if how is signal.SIGKILL:
            receipt = world.passes("run", *QUIET, *settings(pressure__duration=1))
            assert receipt["schema"]["earlier_events"][-4:] == statements
            assert "earlier events have sent" in receipt["departures"][1]
            assert "schema_changed" not in codes(receipt)
        wait_until(lambda: not is_waiting(world), 200, "its end")
    assert "i_never" not in own_indexes(world)


def test_rejected_sql_fails_the_run_which_waits_for_it(world):
    statements = ["SET @pause = SLEEP(2)", "CREATE INDEX i_never ON broker (nothing)"]
    chosen = *QUIET, *settings(pressure__duration=1), *events({"at": 0, "sql": statements})
    with running(world, "run", *chosen) as stage:
        receipt = stage.receipt(status=1)
    said = text_of(receipt, "command_failed")
    assert "Statement 2 of its SQL was rejected" in said
    assert "Key column 'nothing' doesn't exist" in said
    assert receipt["events"][0]["exit_status"] == 1
    assert "and outlasted the window" in stage.stderr


def test_an_attached_attempt_may_send_none(world, tmp_path):
    attached = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(world.endpoint)}"')
    attached.passes("init", "--attach")
    assert "has no restore" in attached.refuses("run", *events({"at": 0, "sql": INDEX}))


def test_a_restore_undoes_it_all_and_a_command_departs_by_what_it_changes(world):
    words = [sys.executable, "-c", BY_COMMAND, world.endpoint.port, world.endpoint.database]
    chosen = *settings(pressure__restore="true"), *events({"at": 0, "command": words})
    receipt = world.passes("run", *chosen)
    assert own_indexes(world) == {"i_cmd"}
    assert (receipt["standard"], receipt["schema"]["differences"]) == (False, [])
    assert receipt["departures"] == [
        "The schema changed in the window. Table broker has the added index i_cmd (b_num_trades)."
    ]
    assert "made by hand" in world.refuses("run", *settings(pressure__restore="true"))
    assert_valid(world.root)


def test_on_postgresql_an_index_is_built_beside_a_level_and_reconnects(postgresql, tmp_path):
    more = "pressure.rate = 100\npressure.concurrency = 2"
    tipoc = prepared_on(tmp_path, postgresql.unused_database(), more)
    find = "SELECT 1 FROM pg_indexes WHERE indexname = 'i_mine'"
    online = {"at": 0, "sql": INDEX.replace("INDEX", "INDEX CONCURRENTLY")}
    chosen = settings(pressure__isolation="repeatable-read", pressure__reconnect_every=1)
    receipt = tipoc.passes("run", *events(online), *chosen)
    assert "The schema changed in the window. Table trade has the added" in receipt["departures"][3]
    assert (sql(tipoc, find), receipt["outages"]) == ([(1,)], [])
    assert tipoc.passes("run", *settings(pressure__restore="true"))["standard"]
    assert not sql(tipoc, find)
    assert_valid(tipoc.root)
