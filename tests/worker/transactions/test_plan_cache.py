"""TiDB plans a statement anew at each execution unless its text keeps to these rules."""

import re

import pytest

from shared.db.queries import query
from shared.workload.statements import STATEMENT_IDS, without_hints
from shared.world import schema
from shared.world.catalog import TABLES
from tests.standins.plan_cache import why_not_cached
from tests.support.statements import STATEMENTS
from tests.worker.transactions.tour import take_tour
from worker.transactions.statement import PLACEHOLDER

INTEGERS = {
    name
    for table in TABLES.values()
    for name, column in table.columns.items()
    if column.kind is schema.Kind.INTEGER
}
ONE = "SELECT t_id FROM trade"


def test_no_id_escapes():
    assert {each.id for each in STATEMENTS} >= set(STATEMENT_IDS)


def converted_parameters(sql):
    """TiDB keeps no plan in which an integer is compared with a parameter of another type."""
    parameters = r"(?:\{\w+:\w+\}(?:, | AND )?)+"
    pairs = re.findall(rf"(\w+|\)) (?:[<>=]+|BETWEEN|IN) \(?({parameters})", sql)
    pairs += [(x, y) for y, x in re.findall(rf"({parameters}) [<>=]+ (?:\w+\.)?(\w+)", sql)]
    return [
        name
        for column, compared in pairs
        for name, kind in PLACEHOLDER.findall(compared)
        if kind != "int" and (column in INTEGERS or column == ")")
    ]


@pytest.mark.parametrize("spell", [str, without_hints])
def test_every_statement_can_be_cached(spell):
    reasons = {x.id: r for x in STATEMENTS if (r := why_not_cached(marks(spell(x.sql))))}
    assert reasons == {}


def marks(sql):
    return PLACEHOLDER.sub("?", sql)


def test_no_integer_is_compared_with_a_parameter_of_another_type():
    assert [x.id for x in STATEMENTS if converted_parameters(x.sql)] == []


@pytest.mark.parametrize(
    "condition",
    ["t_id = {a:text}", "t_id BETWEEN {b:int} AND {a:money}", "t_id IN ({b:int}, {a:text})"],
)
def test_such_a_comparison_is_noticed(condition):
    assert converted_parameters(f"{ONE} WHERE {condition}") == ["a"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COALESCE(t_qty, 0) FROM trade",
        "SELECT coalesce (t_qty, 0) FROM trade",
        "SELECT CONVERT(t_exec_name USING utf8mb4) FROM trade",
        "SELECT t_exec_name->'$.a' FROM trade",
        "SELECT CURRENT_USER FROM trade",
        "SELECT /*+ ignore_plan_cache() */ t_id FROM trade",
        "SELECT t_id FROM information_schema.trade",
        "SELECT SUM(t_qty) OVER (ORDER BY t_id ROWS ? PRECEDING) FROM trade",
        f"{ONE} WHERE t_dts > DATE '2020-01-01'",
        f"{ONE} WHERE t_id = @t_id",
        f"{ONE} WHERE t_id > ({ONE} LIMIT 1)",
        f"{ONE} ORDER BY t_id, ? LIMIT 1",
        f"{ONE} GROUP BY ?",
        f"{ONE} WHERE t_id IN ({'?, ' * 200}?)",
        f"INSERT INTO trade (t_id, t_qty) VALUES {'(?, ?), ' * 100}(?, ?)",
        "SET t_id = 1",
    ],
    ids=lambda sql: sql[:50],
)
def test_what_tidb_may_not_cache_is_noticed(sql):
    assert why_not_cached(sql)


def test_ifnull_gives_the_rows_and_the_plan_that_coalesce_gave(desk):
    """Also where nothing matches, which is what it is there for."""
    compared = set()

    def answers(sql):
        plan = query(desk.connection, f"EXPLAIN FORMAT=TRADITIONAL {sql}")
        return repr(query(desk.connection, sql)), plan

    def compare(statement, sql):
        if "IFNULL(" in sql:
            compared.add(statement.id)
            for each in (sql, sql.replace(" WHERE ", " WHERE RAND() < 0 AND ")):
                assert answers(each) == answers(each.replace("IFNULL(", "COALESCE("))

    desk.before_sending = compare
    take_tour(desk)
    assert len(compared) == 5
