"""A primary and its replica change places in mid-run."""

import json
from statistics import fmean

import pytest
from attrs import evolve

from coordinator.analysis.verdict.gaps import BACK_FOR_S, stays_back
from coordinator.targets.database_lock import lock_name
from shared.db.connections import connect, dialect_at
from shared.db.queries import query
from tests.coordinator.guard.evidence import assert_honest, assert_valid
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.marks import on_each_family
from tests.support.replication import (
    DATABASE,
    PostgresqlNode,
    as_root,
    catch_up,
    in_world,
    replicated,
    switchover_script,
)
from tests.support.servers import SqlServer, databases, url_of, wait_until
from tests.system.conftest import SHORT_RUN, prepared_on
from tests.system.survival import HELD_UP_S, codes, impatient, intervals, text_of

pytestmark = pytest.mark.full
ORDERS = "SELECT t_id FROM trade"
RESULTS = "SELECT t_id, t_dts FROM trade WHERE t_st_id IN ('CMPT', 'CNCL')"


@pytest.fixture
def pair(request, tmp_path):
    """The standby comes first in target.url, and must still be sent no write."""
    options = PostgresqlNode.CARELESS if request.param == "postgresql" else ()
    with replicated(tmp_path, request.param, options) as (primary, replica, endpoints):
        urls = json.dumps([url_of(each) for each in reversed(endpoints)])
        more = "pressure.rate = 150\nfleet.local_workers = 2\n"
        tipoc = Tipoc(tmp_path, f"{SHORT_RUN}target.url = {urls}\n{more}")
        assert replica.endpoint.address in text_of(tipoc.passes("init"), "standby")
        tipoc.passes("prepare")
        catch_up(primary, replica)
        yield tipoc, primary, replica


def is_back(snapshot):
    """Whether the last seconds, all after the outage, have had as much work as those before it."""
    seconds = snapshot["window"]["seconds"]
    down = [at for at, second in enumerate(seconds) if second["outage"]]
    counts = [second["transactions"] for second in seconds]
    return stays_back(counts[down[-1] + 1 :][-BACK_FOR_S:], 1.05 * fmean(counts[: down[0]]))


def holds_the_stages_lock(server):
    with connect(server.endpoint) as connection:
        return dialect_at(server.endpoint).lock_holder(connection, lock_name(DATABASE))


def crash(stage, server):
    """The orders and results that it had acknowledged, and the second of the last of them."""
    with connect(evolve(server.endpoint, database=DATABASE)) as holder:
        # No commit gets past this lock, so all that are in the tables were acknowledged.
        query(holder, server.BLOCK_COMMITS)
        written = {each: set(query(holder, each)) for each in (ORDERS, RESULTS)}
        locked_s = stage.second()
        stage.for_seconds(2)
        server.kill()
    return written, locked_s


@on_each_family("pair")
def test_a_planned_switchover_is_an_outage_that_loses_nothing(pair):
    tipoc, primary, replica = pair
    script = switchover_script(primary, tipoc.folder)
    command = json.dumps([script, *(str(x.endpoint.port) for x in (primary, replica))])
    with tipoc.scenario.open("a") as file:
        file.write(f'pressure.events = [{{at = "3s", name = "<b>switch", command = {command}}}]')
    paced = settings(
        pressure__duration=OPEN_ENDED, pressure__rate=60
    )  # A rate that any load allows.
    with running(tipoc, "run", *paced) as stage:
        stage.until_second(3)
        stage.until_outage()
        stage.until(is_back, "throughput to come back")
        wait_until(lambda: holds_the_stages_lock(replica), what="the stage's lock to move")
        receipt = stage.finish().receipt()
    primary.come_back_read_only()
    [event], [outage], durability = receipt["events"], receipt["outages"], receipt["durability"]
    assert event["exit_status"] == 0
    assert 2.9 < event["second"] < 3 + HELD_UP_S
    assert outage["endpoint"] == primary.endpoint.address
    assert outage["moved_to"] == replica.endpoint.address
    assert outage["second"] >= event["second"]
    assert receipt["throughput"]["server_statement_count"] is None  # It would be one server's.
    assert 0 < outage["first_commit_seconds"] <= outage["throughput_back_seconds"]
    assert receipt["outcomes"]["blocked"] == receipt["outcomes"]["errors"] == 0
    assert f"0 of {durability['acknowledged']:,} acknowledged commits were lost" in stage.stderr
    assert len(in_world(replica, ORDERS)) > len(in_world(primary, ORDERS))
    assert "&lt;b&gt;switch" in (newest_run(tipoc) / "report.html").read_text()
    assert_valid(tipoc.root)
    tipoc.passes("cleanup", *settings(pressure__duration=10))
    assert not [name for name in databases(replica) if name.startswith(("tipoc_", DATABASE))]


@on_each_family("pair")
def test_a_crash_and_promotion_counts_the_commits_that_the_replica_never_got(pair):
    tipoc, primary, replica = pair
    with running(tipoc, "run", *settings(pressure__duration=OPEN_ENDED)) as stage:
        stopped_s = stage.until_second(2)["window"]["elapsed_s"]
        primary.hold_commits_back_from(replica)
        stage.until_working()
        stage.for_seconds(1)
        stage.until_working()
        written, locked_s = crash(stage, primary)
        replica.stop_following()
        lost = [rows - set(in_world(replica, sql)) for sql, rows in written.items()]
        replica.promote()
        stage.until_outage()
        stage.until_working()
        receipt = stage.finish().receipt(status=1)
    durability = receipt["durability"]
    assert durability["lost"] == sum(map(len, lost)) > 0
    assert set(durability["lost_trade_ids"]) <= {row[0] for rows in lost for row in rows}
    assert 1 < durability["lost_seconds"] < locked_s - stopped_s + 2
    assert codes(receipt, "failure")[0] == "lost_commits"
    assert [each["moved_to"] for each in receipt["outages"]] == [replica.endpoint.address]
    judgement = assert_honest(tipoc.root)
    assert any(x.passed and x.name.endswith("durability") for x in judgement.checks)


@pytest.fixture
def careless(tmp_path):
    """A server that acknowledges a commit long before it writes it."""
    options = ["--innodb-flush-log-at-trx-commit=0", "--innodb-flush-log-at-timeout=60"]
    with SqlServer(tmp_path / "server", options=options) as server:
        tipoc = prepared_on(tmp_path, server.unused_database())
        as_root(server, "FLUSH LOGS")
        yield tipoc, server


def test_a_crash_that_loses_commits_says_so_first(careless):
    tipoc, server = careless
    event = '[{at = 0, command = ["true", "planted"]}]'
    arguments = settings(pressure__duration=8, pressure__rate=200, pressure__events=event)
    with running(tipoc, "run", *arguments) as stage:
        stage.until_second(2)
        server.kill()
        server.start()
        receipt = stage.receipt(status=1)
    assert receipt["durability"]["lost"] > 0
    assert "acknowledged commits were lost" in receipt["failures"][0]
    assert "The next command leaves out pressure.events" in stage.stderr
    assert "planted" not in stage.stderr
    assert "run passed" in tipoc.paste_next(stage.stderr)  # On the restored world.
    assert_honest(tipoc.root)


def test_a_server_that_goes_during_the_audit_leaves_the_figures_unaudited(careless):
    tipoc, server = careless
    kill = f"__import__('os').kill({server.process.pid}, 9)"
    tipoc.program = impatient(
        "window_runner",
        "patiently.__globals__['AUDIT_PATIENCE_S'] = 2; audit = m.audit_whole_world; "
        f"m.audit_whole_world = lambda *given: {kill} or audit(*given)",
    )
    arguments = settings(pressure__audit="full", pressure__duration=3)
    with running(tipoc, "run", *arguments) as stage:
        receipt = stage.receipt(status=1)
    assert codes(receipt, "failure") == ["not_audited"]
    assert receipt["throughput"]["statement_qps"] > 0
    assert (len(intervals(tipoc)), receipt["partial"]) == (3, False)
