from hashlib import sha256

import pytest

from shared.workload.statements import CANCELLATION_IDS, STATEMENT_IDS
from shared.workload.transaction_types import TransactionType
from tests.support.marks import on_every_server
from tests.support.statements import STATEMENTS
from tests.support.worlds import load_world, small_world
from tests.worker.transactions.desk import Desk
from tests.worker.transactions.tour import take_tour
from worker.transactions.catalog import PROCEDURES
from worker.transactions.statement import PLACEHOLDER

UNCOUNTED = ["commit_probe.status", "commit_probe.trade", "sweep.open_trades"]


def test_the_ids_are_frozen():
    assert len(set(STATEMENT_IDS)) == len(STATEMENT_IDS) == 126
    assert STATEMENT_IDS[-2:] == CANCELLATION_IDS
    assert sha256(" ".join(STATEMENT_IDS).encode()).hexdigest()[:16] == "06d8cb1b89d32a66"


def test_each_id_has_a_statement_and_each_type_a_procedure():
    assert {statement.id for statement in STATEMENTS} == {*STATEMENT_IDS, *UNCOUNTED}
    assert set(PROCEDURES) == set(TransactionType)


def test_a_type_is_marked_as_writing_exactly_if_it_writes():
    writers = {s.id.partition(".")[0] for s in STATEMENTS if not s.sql.startswith("SELECT")}
    assert {kind for kind, procedure in PROCEDURES.items() if procedure.writes} == writers


def test_every_cleanup_statement_is_bounded():
    for statement in STATEMENTS:
        if statement.id.startswith("trade_cleanup."):
            assert {"first", "stop"} <= set(statement.parameters) or "trade" in statement.parameters


def test_a_variant_takes_the_same_values():
    for statement in STATEMENTS:
        for sql in statement.variants.values():
            assert dict(PLACEHOLDER.findall(sql)) == statement.parameters


def statements_on_tour(desk):
    executed = set()
    desk.before_sending = lambda statement, _: executed.add(statement)
    take_tour(desk)
    return executed


@on_every_server
def test_all_126_statements_execute(desk):
    assert statements_on_tour(desk) == set(STATEMENTS)


@pytest.mark.full
def test_all_126_statements_execute_in_layout_2(sql_server):
    endpoint = sql_server.new_database()
    load_world(endpoint, layout=2)
    with Desk(endpoint, small_world()) as desk:
        assert statements_on_tour(desk) == set(STATEMENTS)


def test_every_statement_can_be_prepared(desk):
    for statement in STATEMENTS:
        desk.sql("PREPARE candidate FROM %s", PLACEHOLDER.sub("?", statement.sql))
        assert not desk.connection.warning_count(), statement
