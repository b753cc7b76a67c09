from attrs import evolve

from coordinator.observe.plans import PlanKeeper
from shared.db.connections import connect
from shared.db.queries import query
from shared.db.session_settings import SessionSettings
from shared.workload.statements import marked
from tests.support.servers import free_port
from tests.support.targets import target_at

SQL = {
    "read": "SELECT * FROM item WHERE code = 7 AND name LIKE 'a%'",
    "write": "DELETE FROM item WHERE id = 1",
    "insert": "INSERT INTO item VALUES (0, 0, '')",
    "wrong": "SELECT * FROM gone",
}
EXAMPLES = {id: marked(id, sql) for id, sql in SQL.items()}


def test_a_plan_is_kept_once_and_again_when_it_changes(sql_server):
    endpoint = sql_server.new_database()
    target = target_at(endpoint)
    keeper, sessions = PlanKeeper(target), SessionSettings(target.topology)
    with connect(endpoint) as admin:
        query(admin, "CREATE TABLE item (id INT PRIMARY KEY, code INT, name TEXT, KEY i (code))")
        query(admin, "INSERT INTO item VALUES " + ",".join(f"({n},{n},'a')" for n in range(1, 999)))
        query(admin, "ANALYZE TABLE item")
        plans, new = keeper.explain(1, EXAMPLES, sessions)
        assert len(new) == 4
        assert [id for id, plan in plans.items() if plan.steps] == ["read", "write"]
        assert "gone" in plans["wrong"].reason
        assert plans["read"].problem is None
        assert keeper.explain(2, EXAMPLES, sessions)[1] == []

        query(admin, "ALTER TABLE item DROP INDEX i")
        [changed] = keeper.explain(3, EXAMPLES, sessions)[1]
        assert changed.change == "item is read by a scan, and was read by i in window 1"
        assert changed.problem.startswith("scans all of item")
        assert query(admin, "SELECT COUNT(*) FROM item") == [(998,)]


def test_a_server_that_is_gone_leaves_the_sql_and_a_reason(mariadb):
    target = target_at(evolve(mariadb.endpoint, port=free_port()), version="10.11-MariaDB")
    plans, _ = PlanKeeper(target).explain(1, EXAMPLES, SessionSettings(target.topology))
    assert all(plan.reason and plan.sql and not plan.steps for plan in plans.values())
