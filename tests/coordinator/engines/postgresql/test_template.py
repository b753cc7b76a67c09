"""A restore replaces the whole database only where that can lose nothing."""

import pytest
from attrs import evolve

from coordinator.engines.postgresql import template
from coordinator.engines.postgresql.contents import other_objects
from coordinator.load.restore import is_restoring, restore_baseline
from coordinator.targets.database_lock import lock_name
from shared.base.errors import Failure
from shared.db.connections import connect
from shared.db.queries import query
from shared.world.catalog import TABLES
from tests.coordinator.load.loads import Load
from tests.support.servers import databases, tables_in, wait_until
from tests.support.worlds import PINNED

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def load(postgresql, tmp_path_factory):
    """Of an ordinary role, which may create databases."""
    load = Load(tmp_path_factory.mktemp("template"), postgresql, endpoint=postgresql.account())
    as_admin(load, "ALTER SCHEMA public OWNER TO pg_database_owner")  # As it is from release 15.
    load.receipt = load.passes("prepare")
    return load


def as_admin(load, *statements):
    with connect(evolve(load.endpoint, user="postgres")) as admin:
        return [query(admin, each) for each in statements][-1]


def restore(load):
    """The kind of restore, and the reasons given for a reload."""
    with load.restoring() as (env, target):
        restored = restore_baseline(env, target)
    assert {name: x.digest for name, x in restored.tables.items()} == {
        name: x["digest"] for name, x in load.receipt["tables"].items()
    }
    return restored.kind, " ".join(x.text for x in env.findings.all if x.code == "no_template")


def copies(load):
    return {x.split("_")[1] for x in databases(load.server) if load.receipt["attempt_id"] in x}


def test_prepare_gives_the_digests_of_every_other_server(load):
    receipt = load.receipt
    digests = {name: x["target"]["digest"] for name, x in receipt["tables"].items()}
    assert digests in PINNED.values()
    assert (receipt["import"]["executor"], receipt["baseline"]["kind"]) == (
        "postgresql_copy",
        "template",
    )
    assert receipt["schema"]["changes"] == []
    assert load.sql("SELECT relallvisible > 0 FROM pg_class WHERE relname = 'trade'") == [(True,)]


def test_a_copy_keeps_the_grants_the_settings_and_the_lock(load):
    name, reader = load.endpoint.database, load.server.account().user
    as_admin(
        load,
        f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC",
        f"GRANT CREATE ON DATABASE {name} TO {reader} WITH GRANT OPTION",
        f"GRANT CREATE ON SCHEMA public TO {reader}",
        f"GRANT SELECT ON trade TO {reader}",
        f"GRANT UPDATE (b_name) ON broker TO {reader}",
        f"ALTER DEFAULT PRIVILEGES FOR ROLE {name} GRANT SELECT ON TABLES TO {reader}",
        f"ALTER DATABASE {name} CONNECTION LIMIT 77",
        f"ALTER DATABASE {name} SET work_mem = '7MB'",
        f"""ALTER ROLE {name} IN DATABASE {name} SET search_path = "$user", "a,'b", public""",
        f"COMMENT ON DATABASE {name} IS 'it''s mine'",
        "DELETE FROM broker",
    )
    kept = f"""
        SELECT ARRAY(SELECT unnest(datacl)::text ORDER BY 1), datconnlimit, datdba,
            shobj_description(oid, 'pg_database'), current_setting('work_mem'),
            current_setting('search_path'), has_schema_privilege('{reader}', 'public', 'CREATE'),
            has_table_privilege('{reader}', 'trade', 'SELECT'),
            has_column_privilege('{reader}', 'broker', 'b_name', 'UPDATE'),
            ARRAY(SELECT defaclacl::text FROM pg_default_acl), oid
        FROM pg_database WHERE datname = current_database()"""
    [(*before, old_oid)] = load.sql(kept)
    with load.restoring() as (env, target), connect(load.server.endpoint) as outside:
        holder = target.dialect.lock_holder(outside, lock_name(name))
        assert restore_baseline(env, target).kind == "template"
        assert target.dialect.lock_holder(outside, lock_name(name)) == holder is not None
    [(*after, new_oid)] = load.sql(kept)
    assert (after, new_oid != old_oid, copies(load)) == (before, True, {"baseline"})


@pytest.mark.parametrize(
    ("made", "named"),
    [
        ("CREATE SCHEMA mine; CREATE TABLE mine.trade (a INT PRIMARY KEY)", "table mine.trade"),
        ("CREATE TABLE mine (a TEXT)", "table mine"),
        ("CREATE TABLE mine () INHERITS (sector)", "table mine"),
        ("CREATE TABLE mine (a INT) PARTITION BY HASH (a)", "table mine"),
        ("CREATE VIEW mine AS SELECT * FROM sector", "view mine"),
        ("CREATE SEQUENCE mine", "sequence mine"),
        ("CREATE TYPE mine AS ENUM ('a')", "type mine"),
        ("CREATE FUNCTION mine() RETURNS INT RETURN 1", "function mine()"),
        ("CREATE EXTENSION pg_buffercache", "extension pg_buffercache"),
        ("CREATE PUBLICATION mine FOR TABLE sector", "publication mine"),
        ("SELECT lo_create(7)", "large objects"),
        ("COMMENT ON TABLE sector IS 'mine'", "table sector"),
    ],
)
def test_every_kind_of_other_object_is_found(load, made, named):
    with connect(evolve(load.endpoint, user="postgres")) as admin:
        query(admin, "BEGIN")
        query(admin, "CREATE INDEX part ON sector (sc_name)")
        query(admin, "CREATE TEMP TABLE passing (); DROP TABLE passing")  # Its schema stays.
        assert other_objects(admin, load.receipt["attempt_id"]) == []
        query(admin, made)
        assert named in other_objects(admin, load.receipt["attempt_id"])
        query(admin, "ROLLBACK")


def test_an_object_that_is_made_during_the_copy_is_kept_by_a_reload(load, monkeypatch):
    really = template.copy_settings

    def meanwhile(*arguments):
        load.sql("CREATE SEQUENCE mine")
        return really(*arguments)

    monkeypatch.setattr(template, "copy_settings", meanwhile)
    kind, reason = restore(load)
    load.sql("DROP SEQUENCE mine")
    assert (kind, "also holds sequence mine" in reason) == ("reload", True)
    assert copies(load) == {"baseline"}


def test_another_clients_session_is_never_ended(load):
    with connect(load.endpoint) as theirs:
        query(theirs, "SET application_name = psql")
        kind, reason = restore(load)
        theirs.require_alive()
    assert (kind, "another client or a pooler is in the database" in reason) == ("reload", True)
    wait_until(lambda: not load.sql("SELECT FROM pg_stat_activity WHERE application_name = 'psql'"))


def test_a_setting_that_the_role_may_not_give_is_kept_by_a_reload(load):
    as_admin(load, f"ALTER DATABASE {load.endpoint.database} SET deadlock_timeout = '2s'")
    kind, reason = restore(load)
    kept = load.sql("SHOW deadlock_timeout")
    as_admin(load, f"ALTER DATABASE {load.endpoint.database} RESET deadlock_timeout")
    assert (kind, "deadlock_timeout" in reason, kept) == ("reload", True, [("2s",)])


def test_a_restore_that_was_cut_off_leaves_nothing_behind_the_next(load, monkeypatch):
    def cut_off(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(template, "copy_settings", cut_off)
        with pytest.raises(KeyboardInterrupt):
            restore(load)
    assert copies(load) == {"baseline", "new"}
    assert (restore(load), copies(load)) == (("template", ""), {"baseline"})


def test_a_changed_template_fails_the_digests_and_a_dropped_one_leaves_the_source(load):
    name = load.receipt["baseline"]["database"]
    as_admin(load, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    with connect(evolve(load.endpoint, database=name)) as inside:
        query(inside, "UPDATE sector SET sc_name = 'Other'")
    with pytest.raises(Failure, match="Table sector fails the check after restore"):
        restore(load)
    assert is_restoring(load.environment("run").attempt)

    load.passes("cleanup", "--set", "cleanup.drop=baseline")
    assert (copies(load), len(tables_in(load.server, load.endpoint))) == (set(), len(TABLES))
    kind, reason = restore(load)
    assert (kind, f"{name} is gone" in reason) == ("reload", True)

    load.sql("CREATE FUNCTION mine() RETURNS INT RETURN 1")
    assert "it holds function mine()" in load.passes("cleanup")["kept"][0]["what"]
    assert (tables_in(load.server, load.endpoint), load.sql("SELECT mine()")) == ({}, [(1,)])
