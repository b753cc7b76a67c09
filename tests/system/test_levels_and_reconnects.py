"""`pressure.isolation` and `pressure.reconnect_every`, held to what the server saw."""

import pytest

from coordinator.scenario.model import PressureSettings, Scenario
from coordinator.targets.rehearsal import address_problems
from tests.coordinator.guard.evidence import assert_valid
from tests.standins.tidb import Tidb
from tests.support.cli import stage_environment
from tests.support.fleets import settings
from tests.support.targets import target_at
from tests.system.survival import sql

pytestmark = pytest.mark.full
# Every transaction that moves a trade adds to its history.
INSIST = """CREATE TRIGGER insist BEFORE INSERT ON trade_history FOR EACH ROW
    IF @@tx_isolation <> 'SERIALIZABLE' THEN SIGNAL SQLSTATE '45000'; END IF"""


def status(tipoc):
    rows = sql(tipoc, "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_commit', 'Connections')")
    return [int(value) for _, value in sorted(rows)]


def test_every_transaction_has_the_level_on_every_new_connection(prepared):
    chosen = settings(
        pressure__isolation="SERIALIZABLE",
        pressure__reconnect_every="1s",
        pressure__concurrency=2,
        pressure__rate=100,
    )
    before = status(prepared)
    sql(prepared, INSIST)
    try:
        receipt = prepared.passes("run", *chosen)
    finally:
        sql(prepared, "DROP TRIGGER insist")
    commits, connections = (b - a for a, b in zip(before, status(prepared), strict=True))
    outcomes, facts = receipt["outcomes"], receipt["temporal_closeout"]["facts"]
    assert commits >= outcomes["completed"] - facts["orders_rolled_back"]["low"] > 0
    assert connections > outcomes["planned_reconnects"] > 0
    assert (outcomes["reconnects"], receipt["outages"]) == (0, [])
    assert set(receipt["topology"]["isolation"].values()) == {"SERIALIZABLE"}
    assert receipt["departures"][:2] == [
        "Every transaction runs at SERIALIZABLE.",
        "Each session reconnects every 1 s.",
    ]
    assert_valid(prepared.root)


def test_a_level_that_the_server_lacks_is_refused(mariadb, tmp_path):
    def problems(isolation):
        scenario = Scenario("trial", 10 * 2**20, pressure=PressureSettings(isolation=isolation))
        with stage_environment(tmp_path / isolation, scenario, "init") as env:
            return [x for x in address_problems(env, target_at(endpoint)) if "isolation" in x]

    with Tidb(mariadb, tmp_path) as tidb:
        endpoint = tidb.new_database()
        assert problems("repeatable-read") == []
        [problem] = problems("serializable")
    assert 'pressure.isolation is "serializable", but TiDB has no SERIALIZABLE.' in problem
