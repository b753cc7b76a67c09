"""Every kind of server shows the standard schema as standard, and each change as that change."""

import pytest

from coordinator.analysis.table_schema import changes_between, in_words, schema_of, standard_schema
from shared.db.connections import DIALECTS, connect
from shared.db.dialects.mysql.dialect import MysqlDialect
from shared.db.queries import query
from shared.world.catalog import LAYOUTS, TABLES
from tests.support.sessions import kind_of
from tests.support.targets import target_at

CHANGES = {
    "CREATE UNIQUE INDEX u ON broker (b_name, b_id)": "has the added index u UNIQUE (b_name,b_id)",
    "DROP INDEX i_t_ca_id_dts ON trade": "trade lacks the index i_t_ca_id_dts",
    "ALTER TABLE sector MODIFY sc_name VARCHAR(99)": "has a changed column sc_name VARCHAR(99)",
    "ALTER TABLE taxrate ROW_FORMAT=COMPRESSED": "taxrate has the options ROW_FORMAT=COMPRESSED",
    "ALTER TABLE charge ENGINE=MyISAM": "charge has the options ENGINE=MyISAM",
    "ALTER TABLE settlement PARTITION BY HASH (se_t_id) PARTITIONS 2": "PARTITIONS 2",
    "ALTER TABLE holding ADD CONSTRAINT c CHECK (h_qty > 0)": "has the added constraint c CHECK",
    "CREATE TRIGGER t AFTER DELETE ON address FOR EACH ROW SET @x = 1": "added trigger t AFTER",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_server_shows_just_what_was_changed(sql_server, layout):
    endpoint, standard = sql_server.new_database(), standard_schema(layout)
    with connect(endpoint) as connection:
        for table in TABLES.values():
            query(connection, DIALECTS[kind_of(endpoint)].create_table_sql(table, layout))
            for index in table.late_indexes:
                query(connection, MysqlDialect().add_index_sql(table, index))
        assert target_at(endpoint).schema() == standard
        query(connection, "SET sql_quote_show_create = 0")
        assert target_at(endpoint).schema() == standard
        for sql in CHANGES:
            query(connection, sql)
        changes = changes_between(standard, target_at(endpoint).schema())
    sentences = in_words(changes, standard)
    assert [sum(x in each for each in sentences) for x in CHANGES.values()] == [1] * len(sentences)


def test_tidbs_spelling_is_standard_until_it_names_a_policy():
    """The text imitates TiDB's. No TiDB printed it."""
    shown = (
        "CREATE TABLE `news_xref` (\n  `nx_ni_id` bigint(20) NOT NULL,\n"
        "  `nx_co_id` bigint NOT NULL,\n"
        "  PRIMARY KEY (`nx_co_id`,`nx_ni_id`) /*T![clustered_index] CLUSTERED */\n"
        ") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin "
        "COMMENT='tipoc format 1 attempt 0123 size 1 seed 1'"
    )

    def words(text):
        standard = standard_schema(1)
        return in_words(changes_between(standard, schema_of("news_xref", text)), standard)

    assert words(shown) == []
    assert words(f"{shown} /*T![placement] PLACEMENT POLICY=`east` */") == [
        "Table news_xref has the options PLACEMENT POLICY=east."
    ]
    assert "changed primary key" in words(shown.replace(" CLUSTERED", " NONCLUSTERED"))[0]
