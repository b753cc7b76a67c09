import uuid

import pytest
from attrs import evolve

from coordinator.engines.mysql.statistics import InnodbStatistics
from coordinator.engines.postgresql.statistics import PostgresqlStatistics
from coordinator.targets.loading import SizesUnknown
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.guard.evidence import Evidence, objections
from tests.support.servers import files_by_table

FILL = "INSERT INTO {} SELECT a.id * 64 + b.id, REPEAT('x', 2000) FROM seed a, seed b"
SEED = f"INSERT INTO seed VALUES {', '.join(f'({n})' for n in range(64))}"


def filled(connection, **options):
    query(connection, "CREATE TABLE seed (id INT)")
    query(connection, SEED)
    for name, text in options.items():
        query(connection, f"CREATE TABLE {name} (id INT PRIMARY KEY, t VARCHAR(2000)) {text}")
        query(connection, FILL.format(name))
    return [*options]


def test_innodb_tells_what_its_files_take(sql_server):
    name = f"t-{uuid.uuid4().hex[:8]}"
    of_pages = {"mariadb": "PAGE_COMPRESSED=1", "mysql": "COMPRESSION='zlib'"}[sql_server.kind]
    with connect(sql_server.endpoint) as connection:
        query(connection, f"CREATE DATABASE `{name}`")
        connection.use(name)
        tables = filled(
            connection,
            plain="",
            zipped="ROW_FORMAT=COMPRESSED KEY_BLOCK_SIZE=4",
            sparse=of_pages,
            parted="PARTITION BY HASH (id) PARTITIONS 2",
        )
        stored = InnodbStatistics().stored_bytes(connection, tables)
        query(connection, "DELETE FROM seed")  # No table is left locked.
        query(connection, "FLUSH TABLES sparse FOR EXPORT")
        on_disk = files_by_table(sql_server.folder / "data" / name.replace("-", "@002d"))
        query(connection, "UNLOCK TABLES")
        query(connection, f"DROP DATABASE `{name}`")
    assert stored == pytest.approx({each: on_disk[each] for each in tables}, rel=0.2)
    assert stored["zipped"] < stored["plain"]


def test_what_innodb_does_not_tell_is_not_estimated(mariadb):
    endpoint = mariadb.account("word")
    with connect(evolve(endpoint, password="word"), select_database=False) as connection:
        query(connection, f"CREATE DATABASE {endpoint.database}")
        connection.use(endpoint.database)
        query(connection, "CREATE TABLE other (id INT) ENGINE=MyISAM")
        with pytest.raises(SizesUnknown, match="PROCESS"):
            InnodbStatistics().stored_bytes(connection, ["other"])
    with (
        connect(evolve(mariadb.endpoint, database=endpoint.database)) as connection,
        pytest.raises(SizesUnknown, match="no InnoDB file of its own for other"),
    ):
        InnodbStatistics().stored_bytes(connection, ["other"])


@pytest.mark.full
def test_postgresql_tells_what_its_files_take(postgresql):
    with connect(postgresql.new_database()) as connection:
        [(oid,)] = query(connection, "SELECT oid FROM pg_database WHERE datname = current_catalog")
        folder = postgresql.data / "base" / str(oid)
        before = set(folder.iterdir())
        tables = filled(connection, plain="")
        stored = PostgresqlStatistics().stored_bytes(connection, tables)
        on_disk = sum(path.stat().st_size for path in set(folder.iterdir()) - before)
    assert stored == {"plain": pytest.approx(on_disk, rel=0.2)}


def test_the_guard_adds_up_the_tables(tmp_path):
    evidence = Evidence(tmp_path / "attempt")
    with evidence.editing("prepare.json") as prepared:
        for table in prepared["tables"].values():
            table["stored_bytes"] = 10
        prepared["stored_bytes"] = 100
    said = objections(evidence.reseal().judge())["tables"]
    assert said == "stored_bytes is given as 100, but is 330 by its tables."
