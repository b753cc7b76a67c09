"""`schema.*` in PostgreSQL's SQL, and the record of what it changed."""

import json

import pytest

from coordinator.analysis.table_schema import changes_between, in_words, standard_schema
from coordinator.load.after_load import rejection_of
from coordinator.scenario.own_sql import OwnSql
from shared.base.errors import Failure
from shared.db.connections import connect
from shared.db.queries import query
from shared.world.catalog import TABLES
from tests.coordinator.guard.evidence import assert_honest
from tests.coordinator.load.loads import Load
from tests.support.cli import Tipoc
from tests.support.fleets import settings
from tests.support.servers import databases, url_of
from tests.support.targets import target_at

# Each with the words that then describe the table.
CHANGES = {
    "CREATE INDEX mine ON trade (t_qty DESC) INCLUDE (t_id) WHERE t_qty IS DISTINCT FROM 1": (
        "added index mine (t_qty DESC) INCLUDE (t_id) WHERE"
    ),
    'create index concurrently if not exists "On" on only public."trade" using brin (t_dts);': (
        "added index On brin (t_dts)"
    ),
    "DROP INDEX IF EXISTS i_t_ca_id_dts, public.i_absent": "lacks the index i_t_ca_id_dts",
    "ALTER INDEX i_t_s_symb_dts SET (fillfactor = 70)": "WITH (fillfactor='70')",
    "ALTER TABLE ONLY trade SET (fillfactor = 80, autovacuum_enabled = off)": "fillfactor=80",
    "ALTER TABLE trade SET UNLOGGED": "UNLOGGED",
    "ALTER TABLE trade ALTER t_qty TYPE bigint USING t_qty::bigint": "column t_qty bigint NOT NULL",
    "ALTER TABLE trade ALTER t_dts SET STATISTICS 500": "t_dts DATETIME(3) NOT NULL STATISTICS 500",
    "ALTER TABLE trade ADD note text DEFAULT 'it''s; --', ADD CHECK (t_qty > 0)": "column note",
    "ALTER TABLE trade ADD FOREIGN KEY (t_ca_id) REFERENCES public.broker": "FOREIGN KEY",
    "CREATE STATISTICS pair (dependencies) ON t_ca_id, t_s_symb FROM trade": "statistics pair",
    "CLUSTER trade USING trade_pkey": "cluster=trade_pkey",
    "CREATE TRIGGER same BEFORE UPDATE ON trade FOR EACH ROW "
    "EXECUTE FUNCTION suppress_redundant_updates_trigger()": "trigger same",
}
HARMLESS = [
    "/* why */ VACUUM (FREEZE, ANALYZE) trade (t_qty), broker -- and how",
    "ANALYZE VERBOSE trade",
    "ALTER TABLE trade ADD CONSTRAINT k FOREIGN KEY (t_id) REFERENCES broker ON DELETE CASCADE",
    "ALTER TABLE trade DROP CONSTRAINT k",
    "REINDEX TABLE CONCURRENTLY trade",
    "SET maintenance_work_mem TO '256MB'",
]
REFUSED = [
    "ALTER SYSTEM SET fsync = off",
    "ALTER DATABASE tipoc SET work_mem = '1GB'",
    "ALTER ROLE x PASSWORD 'secretWord'",
    "SET ROLE x",
    "SET SESSION AUTHORIZATION x",
    "SET search_path = theirs",
    "VACUUM FULL",
    "VACUUM trade, theirs",
    "CLUSTER",
    "REINDEX DATABASE tipoc",
    "CREATE INDEX ON theirs (a)",
    "CREATE INDEX ON theirs.trade (a)",
    "DROP INDEX theirs.i",
    "DROP INDEX i CASCADE",
    "ALTER INDEX ALL IN TABLESPACE pg_default SET TABLESPACE fast",
    "ALTER INDEX trade RENAME TO other",
    "ALTER TABLE trade DROP CONSTRAINT trade_pkey CASCADE",
    "ALTER TABLE trade ADD a INT, DROP t_qty CASCADE",
    "CREATE STATISTICS s ON a, b FROM theirs",
    "ALTER TABLE trade RENAME TO other",
    "ALTER TABLE trade SET SCHEMA theirs",
    "ALTER TABLE trade SET LOGGED, OWNER TO x",
    "ALTER TABLE trade ADD FOREIGN KEY (t_id) REFERENCES theirs",
    "COMMENT ON TABLE trade IS 'mine'",
    "DO $$ BEGIN END $$",
    "ANALYZE trade # ; DROP TABLE theirs",
    "ANALYZE trade --\r; DROP TABLE theirs",
    "ANALYZE trade /* /* */ ' */ ; DROP TABLE theirs --'",
    "SET a = E'\\''; DROP TABLE theirs --'",
    "SET a = $x$'$x$; DROP TABLE theirs --'",
    "OPTIMIZE TABLE trade",
]


def problem_of(text, kind="statement"):
    return OwnSql("schema.after_load", kind, "It", text).problem("tipoc", "postgresql")


def test_only_sql_on_tipocs_tables_or_their_session_is_allowed():
    assert [sql for sql in (*CHANGES, *HARMLESS) if problem_of(sql)] == []
    assert [sql for sql in REFUSED if not problem_of(sql)] == []
    assert not any(word in problem_of(sql) for sql in REFUSED for word in ("theirs", "secretWord"))
    assert not problem_of("USING heap WITH (fillfactor = 90) TABLESPACE fast;", "options")
    for options in ("PARTITION BY HASH (t_id)", "INHERITS (x)", "ENGINE=InnoDB", "WITH (a); SET"):
        assert problem_of(options, "options")


@pytest.mark.parametrize(
    ("url", "line", "cure"),
    [
        ("postgres://u@h/postgres", "", "the server's own database"),
        (f"postgres://u@h/{'é' * 32}", "", "up to 63 letters"),
        ("postgres://u@h/t", 'prepare.import_executor = "mysql_load_data"', "another kind of"),
        ("mysql://u@h/t", 'prepare.import_executor = "postgresql_copy"', "another kind of"),
        ("mysql://u@h/t", 'baseline.kind = "template"', "Only PostgreSQL has template"),
        ("postgres://u@h/t", 'target.session.search_path = "x"', "search_path"),
        ("postgres://u@h/t", 'schema.table_options = "ROW_FORMAT=COMPACT"', "on PostgreSQL"),
    ],
)
def test_what_is_for_another_server_is_refused_by_name(tmp_path, url, line, cure):
    cli = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url}"\n{line}')
    assert cure in cli.refuses("init", "--dry-run")


@pytest.mark.full
def test_every_change_is_recorded_and_a_definition_makes_it_again(postgresql):
    target, standard = target_at(postgresql.new_database()), standard_schema(1)
    dialect, catalog = target.dialect, target.engine.catalog
    with target.connect(multi_statements=False) as connection:
        for table in TABLES.values():
            query(connection, dialect.create_table_sql(table, 1, "marked"))
            for index in table.late_indexes:
                query(connection, dialect.add_index_sql(table, index))
        for sql in HARMLESS:
            query(connection, sql)
        assert target.schema() == standard
        for sql, words in CHANGES.items():
            before = target.schema()
            assert rejection_of(dialect, connection, sql, allowed=True) is None
            assert words in " ".join(in_words(changes_between(before, target.schema()), before))

        before = target.schema()
        query(connection, "CREATE PUBLICATION feed FOR TABLE sector")
        assert in_words(changes_between(before, target.schema()), before) == [
            "Table sector has the added publication feed of all rows."
        ]
        changed, definitions = target.schema(), catalog.definitions(connection)
        query(connection, "CREATE VIEW theirs AS SELECT b_id FROM broker")
        with pytest.raises(Failure, match="a view depends on them: theirs"):
            catalog.release(connection, ["broker", "trade"])
        for name in ("trade", "sector"):
            catalog.drop_table(connection, name)
            query(connection, definitions[name])
        assert (target.schema(), catalog.comments(connection)["trade"]) == (changed, "marked")


@pytest.mark.full
def test_no_statement_reaches_what_is_the_users(postgresql):
    """tipoc's tables are in the role's own schema, ahead of the user's in public."""
    target = target_at(postgresql.new_database())
    with target.connect() as connection:
        query(
            connection,
            """CREATE TABLE sector (a INT PRIMARY KEY, b INT); CREATE INDEX theirs ON sector (b);
            CREATE STATISTICS pair ON a, b FROM sector; CREATE TABLE "Sector" (a INT);
            CREATE INDEX i_ours ON sector (a); CREATE SCHEMA AUTHORIZATION CURRENT_USER;
            CREATE TABLE sector (a INT); CREATE INDEX i_ours ON sector (a)""",
        )
        for sql, named in {
            "DROP INDEX IF EXISTS i_ours, Theirs": "index theirs",
            "ALTER INDEX theirs SET (fillfactor = 50)": "index theirs",
            "DROP INDEX public.i_ours": "index public.i_ours",
            "DROP STATISTICS pair": "statistics object pair",
            "ALTER TABLE public.sector DROP b": "table public.sector",
            "ALTER TABLE sector ADD FOREIGN KEY (a) REFERENCES public.sector": "public.sector",
            'ALTER TABLE "Sector" DROP a': 'table "Sector"',
        }.items():
            assert not problem_of(sql)
            said = rejection_of(target.dialect, connection, sql, allowed=True)
            assert f"{named}, which is not of tipoc's tables" in said
        assert rejection_of(target.dialect, connection, "DROP INDEX i_ours", allowed=True) is None
        left = "SELECT indexname FROM pg_indexes WHERE tablename = 'sector' ORDER BY 1"
        assert query(connection, left) == [("i_ours",), ("sector_pkey",), ("theirs",)]


@pytest.mark.full
def test_declared_changes_outlive_a_restore_and_one_by_hand_stops_it(postgresql, tmp_path):
    """The database is the user's, so each restore reloads."""
    endpoint = postgresql.unused_database()
    bad = f'size = "10M"\ntarget.url = "{url_of(endpoint)}"\nschema.table_options = "WITH (odd=1)"'
    assert 'unrecognized parameter "odd"' in Tipoc(tmp_path / "bad", bad).refuses("init")
    assert endpoint.database not in databases(postgresql)

    key = "ALTER TABLE industry ADD FOREIGN KEY (in_sc_id) REFERENCES sector"
    key_to_first = "ALTER TABLE company ADD FOREIGN KEY (co_ad_id) REFERENCES address"
    endpoint = postgresql.account()
    with connect(postgresql.endpoint) as admin:
        query(admin, f"CREATE DATABASE {endpoint.database} OWNER {endpoint.user}")
        query(admin, f"ALTER ROLE {endpoint.user} SET session_preload_libraries = plpgsql")
    load = Load(
        tmp_path,
        postgresql,
        endpoint=endpoint,
        schema__table_options="WITH (fillfactor = 90)",
        schema__after_load=[key, key_to_first],
        pressure__warmup=0,
        pressure__duration=2,
        pressure__rate=100,
    )
    prepared = load.run("prepare", "--json")
    assert json.loads(prepared.stdout)["baseline"]["kind"] == "reload"
    assert "init did not make the database" in prepared.stderr

    load.sql(drop := "DROP INDEX i_wl_c_id")
    assert "lacks the index i_wl_c_id" in load.refuses("run", "--set", "pressure.restore=true")
    declared = settings(pressure__restore=True, schema__after_load=json.dumps([drop]))
    session = settings(target__session__work_mem="8MB", target__session__plpgsql__check_asserts=0)
    schema = load.passes("run", *declared, *session)["schema"]
    assert (schema["by_hand"], len(schema["differences"])) == ([], 4)
    assert "All 33 tables have the options fillfactor=90." in schema["differences"]
    assert_honest(load.root)
    load.passes("cleanup")
    assert load.endpoint.database in databases(postgresql)
