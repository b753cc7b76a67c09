"""A user's statement, as it is sent."""

from coordinator.load.after_load import rejection_of
from shared.db.queries import query
from tests.support.targets import target_at


def test_a_trigger_is_dropped_only_from_tipocs_tables(mariadb):
    target = target_at(mariadb.new_database())
    with target.connect() as connection:
        for table in ("sector", "theirs"):
            query(connection, f"CREATE TABLE {table} (a INT)")
            trigger = f"on_{table} BEFORE INSERT ON {table} FOR EACH ROW SET NEW.a = 1"
            query(connection, f"CREATE TRIGGER {trigger}")

        def dropping(name):
            return rejection_of(target.dialect, connection, f"DROP TRIGGER {name}", allowed=True)

        for name in ("on_theirs", f"IF EXISTS {target.database}.`on_theirs`"):
            assert "trigger on_theirs, which is not of tipoc's tables" in dropping(name)
        assert dropping("on_sector") is None
        assert [row[0] for row in query(connection, "SHOW TRIGGERS")] == ["on_theirs"]
