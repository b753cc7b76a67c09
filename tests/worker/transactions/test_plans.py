"""No statement's plan scans a table that grows with the world or the run."""

import pytest

from shared.db.queries import query_named
from shared.workload.statements import STATEMENT_IDS
from shared.world.sizing import plan_world
from tests.support.worlds import load_world
from tests.worker.transactions.desk import Desk
from tests.worker.transactions.tour import take_tour

pytestmark = pytest.mark.full

WORLD = plan_world(60 * 2**20, seed=1)
TINY_TABLES = {"exchange", "industry", "sector", "status_type", "trade_type"}


@pytest.fixture(scope="module")
def loaded(sql_server):
    endpoint = sql_server.new_database()
    load_world(endpoint, WORLD)
    return endpoint


def scans_in(desk, sql):
    return [
        step["table"]
        for step in query_named(desk.connection, f"EXPLAIN FORMAT=TRADITIONAL {sql}")
        if step["type"] in ("ALL", "index")
        and step["table"] not in TINY_TABLES
        and not step["table"].startswith("<derived")
    ]


@pytest.mark.parametrize("waiting_orders", [100, 5000])
def test_no_statement_scans_a_growing_table(loaded, waiting_orders):
    """Statistics are taken while trade_request is empty, and a run then fills it."""
    scans = {}
    with Desk(loaded, WORLD) as desk:

        def explain(statement, sql):
            found = [] if statement.sql.startswith("INSERT") else scans_in(desk, sql)
            scans.setdefault(statement.id, set()).update(found)

        desk.sql(
            "INSERT INTO trade_request SELECT t_id, 'TLS', t_s_symb, t_qty, 30, ca_b_id FROM trade "
            f"JOIN customer_account ON ca_id = t_ca_id LIMIT {waiting_orders}"
        )
        desk.before_sending = explain
        take_tour(desk)
    assert set(scans) >= set(STATEMENT_IDS)
    assert {id: tables for id, tables in scans.items() if tables} == {}


def test_a_scan_is_noticed(loaded):
    with Desk(loaded, WORLD) as desk:
        assert scans_in(desk, "SELECT * FROM trade WHERE t_qty = 100") == ["trade"]
