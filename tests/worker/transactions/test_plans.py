"""No statement's plan scans a table that grows with the world or the run."""

import pytest

from shared.db.queries import query_named
from shared.workload.statements import STATEMENT_IDS
from shared.world.sizing import plan_world
from tests.support.marks import on_postgresql
from tests.support.worlds import load_world
from tests.worker.transactions.desk import Desk
from tests.worker.transactions.tour import take_tour
from worker.sessions.postgresql.spelling import LITERAL, parameter_types, with_markers
from worker.transactions.requests import TradeLookupRequest
from worker.transactions.trade_lookup import SYMBOL_TRADES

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


# PostgreSQL has no hints, and rightly hashes the tables of securities while they are small.
MAY_SCAN = TINY_TABLES | {"charge", "commission_rate", "taxrate", "broker"}
MAY_SCAN |= {"company", "security", "last_trade"}
MOST_ROWS = 500


def nodes_of(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes_of(child)


def rows_read(desk, statement, mode):
    """By the call that is about to be sent, from the tables that grow."""
    kinds = statement.parameters.values()
    types = ", ".join(parameter_types(statement))
    values = b", ".join(LITERAL[kind](x) for kind, x in zip(kinds, desk.values, strict=True))
    desk.sql(f"SET plan_cache_mode = {mode}; SAVEPOINT explained")
    desk.sql(f"PREPARE explained ({types}) AS {with_markers(statement)}")
    [found] = desk.value(f"EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE explained ({values.decode()})")
    desk.sql("DEALLOCATE explained; ROLLBACK TO explained")
    return sum(
        (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        for node in nodes_of(found["Plan"])
        if node.get("Relation Name", "sector") not in MAY_SCAN
    )


@on_postgresql
def test_no_custom_or_generic_plan_reads_many_rows_though_histories_are_long(loaded):
    """As in a large world, an account and a security each have over a thousand trades."""
    most = {}
    with Desk(loaded, WORLD) as desk:

        def explain(statement, _sql):
            for mode in ("force_custom_plan", "force_generic_plan"):
                rows = rows_read(desk, statement, mode)
                most[statement.id] = max(most.get(statement.id, 0), rows)

        desk.sql(
            f"UPDATE trade SET t_ca_id = {desk.account} + t_id % 47, t_s_symb = "
            f"(ARRAY{[desk.symbol_of(n) for n in range(47)]})[1 + t_id % 47]; ANALYZE trade"
        )
        assert desk.value(f"SELECT COUNT(*) FROM trade WHERE t_ca_id = {desk.account}") > 1000
        search = desk.selection(TradeLookupRequest, 3)
        desk.values = search.symbol, search.start_ms, search.end_ms
        without_its_variant = SYMBOL_TRADES.reworded(SYMBOL_TRADES.sql)
        without_its_variant.variants = {}
        assert rows_read(desk, without_its_variant, "force_generic_plan") > MOST_ROWS
        desk.before_sending = explain
        take_tour(desk)
    assert set(most) >= set(STATEMENT_IDS)
    assert {id: rows for id, rows in most.items() if rows > MOST_ROWS} == {}
