from contextlib import ExitStack

import pytest

from coordinator.audit.catalog import LOAD_CHECK_NAMES
from coordinator.audit.load import audit_load
from coordinator.audit.walk import OFFENDERS_SHOWN
from shared.db.queries import query
from shared.world.catalog import TABLES
from shared.world.sizing import plan_world
from tests.coordinator.audit.spoils import (
    CANCELLED,
    IN_BOTH,
    POSITION,
    Spoil,
    dangling_in,
    detail_of_failed,
    failures,
    request,
    spoiled,
)
from tests.support.targets import target_at
from tests.support.worlds import load_world, small_world

pytestmark = pytest.mark.full

SPOILS = [
    *IN_BOTH,
    Spoil("row_counts", "zip_code", names="table=zip_code"),
    Spoil("row_counts", "trade_history", names="table=trade_history"),
    request("only_requests_empty", "table=trade_request, rows=1"),
    Spoil("trades_completed", "trade", CANCELLED),
    Spoil("position_totals_trades", "trade", {"t_qty": "t_qty + 1"}, names=POSITION),
    Spoil("position_totals_trades", "holding_summary", names=POSITION),
    # The world's shares still add up, and so do the account's or the security's.
    Spoil("position_totals_trades", "trade", {"t_s_symb": "'?!'"}, names=POSITION),
    Spoil("position_totals_trades", "trade", {"t_ca_id": "t_ca_id + 1"}, names=POSITION),
    Spoil(
        "position_totals_lots",
        "holding_summary",
        {"hs_ca_id": "77"},
        names="hs_ca_id=77",
        adds=True,
    ),
]
OF_TRADES = {"trade_history", "trade_request", "settlement", "cash_transaction", "holding_history"}
DANGLING = dangling_in(*sorted(TABLES.keys() - OF_TRADES - {"trade", "holding"}))


@pytest.fixture(scope="module")
def rows(connection):
    return {table: query(connection, f"SELECT COUNT(*) FROM {table}")[0][0] for table in TABLES}


@pytest.fixture
def audit(target, rows):
    return lambda *advance: audit_load(target, small_world(), rows, *advance)


def test_a_clean_world_passes_and_every_row_is_met(audit, rows):
    advanced = []
    results = audit(advanced.append)
    assert failures(results) == {}
    assert tuple(result.name for result in results) == LOAD_CHECK_NAMES
    assert sum(advanced) == sum(rows.values())


def test_every_check_has_a_case_that_breaks_it():
    broken = {spoil.check for spoil in (*SPOILS, *DANGLING)} | {"tables_exist"}
    assert sorted(broken) == sorted(LOAD_CHECK_NAMES)


@pytest.mark.parametrize("spoil", SPOILS, ids=str)
def test_a_spoiled_row_is_named(audit, connection, spoil):
    with spoiled(connection, spoil) as row:
        assert row in detail_of_failed(audit(), spoil.check)


def test_each_dangling_reference_is_named(audit, connection):
    with ExitStack() as stack:
        named = {spoil.check: stack.enter_context(spoiled(connection, spoil)) for spoil in DANGLING}
        results = audit()
    for check, row in named.items():
        assert row in detail_of_failed(results, check)


def test_a_missing_table_is_named_and_nothing_passes(audit, connection):
    query(connection, "ALTER TABLE sector RENAME TO elsewhere")
    results = audit()
    query(connection, "ALTER TABLE elsewhere RENAME TO sector")
    assert "table=sector" in detail_of_failed(results, "tables_exist")
    assert tuple(failures(results)) == LOAD_CHECK_NAMES


def test_an_emptied_table_is_named(audit, connection):
    query(connection, "ALTER TABLE charge RENAME TO elsewhere")
    query(connection, "CREATE TABLE charge (LIKE elsewhere)")
    results = audit()
    query(connection, "DROP TABLE charge")
    query(connection, "ALTER TABLE elsewhere RENAME TO charge")
    assert "table=charge, rows=0" in detail_of_failed(results, "only_requests_empty")


def test_a_flood_of_offenders_is_cut_short_and_hides_no_other(audit, connection):
    shift = "UPDATE settlement SET se_cash_due_date = se_cash_due_date + INTERVAL %s DAY"
    last = f"t_id = {small_world().last_loaded_trade_id}"
    query(connection, shift, ["1"])
    with spoiled(connection, Spoil("", "trade", {"t_chrg": "t_chrg + 1"}, last)) as row:
        found = failures(audit())
    query(connection, shift, ["-1"])
    assert found.keys() == {"settlement_due_date", "settlement_amount"}
    assert found["settlement_due_date"].count("t_id=") == OFFENDERS_SHOWN
    assert row in found["settlement_amount"]


def test_a_world_with_sales_passes_in_many_ranges(target, any_server, monkeypatch):
    monkeypatch.setattr("coordinator.audit.load.ROWS_IN_A_RANGE", 4999)
    # Sound positions have matching checksums, so none is looked up.
    monkeypatch.delattr("coordinator.audit.load.TRADED_POSITIONS")
    world, endpoint = plan_world(24 * 2**20, seed=5), any_server.new_database()
    rows = {name: table.rows for name, table in load_world(endpoint, world).items()}
    larger, advanced = target_at(endpoint, version=target.version), []
    with larger.connect() as connection:
        assert query(connection, "SELECT 1 FROM trade WHERE t_tax > 0 LIMIT 1")
    assert failures(audit_load(larger, world, rows, advanced.append)) == {}
    assert max(advanced) < rows["trade_history"]
    assert sum(advanced) == sum(rows.values())
