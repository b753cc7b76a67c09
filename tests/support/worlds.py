"""Small generated worlds, and a quick way to put one in a database."""

import atexit
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

from coordinator.attempt.planner import plan_generation
from shared.base.dialect import ServerKind
from shared.db.connections import DIALECTS, connect, dialect_at
from shared.db.dialects.mysql.ddl import CSV_DIALECT_SQL, csv_columns_sql, quote_name
from shared.db.dialects.postgresql.copy_format import copy_sql, for_copy
from shared.db.digest import Digest
from shared.db.queries import query
from shared.object_store import StoreSpec
from shared.protocol.generation import GenerationTask, TableResult
from shared.world.catalog import TABLES
from shared.world.scale import SMALLEST_SIZE
from shared.world.sizing import plan_world
from tests.support.servers import ROOT
from worker.generate.unit import generate

# By world and table, from two prepare.json that release 0.1.0 wrote.
PINNED = json.loads((ROOT / "tests/fixtures/digests-0.1.0.json").read_text())


def small_world(seed=1):
    return plan_world(SMALLEST_SIZE, seed)


def generate_world(world, folder, layout=1, object_target_bytes=2**29):
    """Writes every unit under `folder`, and returns a TableResult for each of the 33 tables."""
    plan = plan_generation(world, object_target_bytes, layout)
    tables = dict.fromkeys(TABLES, TableResult(Digest(), ()))
    for number in range(plan.unit_count):
        unit, store = plan.unit(number), StoreSpec(str(folder))
        task = GenerationTask(world, unit, object_target_bytes, layout, store)
        for name, part in generate(task, lambda _: None).tables.items():
            whole = tables[name]
            tables[name] = TableResult(whole.digest + part.digest, whole.objects + part.objects)
    return tables


@cache
def generated(world, layout):
    """The folder that holds a world's CSV, and its tables. Made once for each process."""
    folder = Path(tempfile.mkdtemp(prefix="tipoc-world-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder, generate_world(world, folder, layout)


def connect_to_load(endpoint):
    return connect(endpoint, **{"local_infile": True} if endpoint.protocol == "mysql" else {})


def load_csv(connection, table, path, layout=1):
    if hasattr(connection, "copy_in"):
        connection.copy_in(copy_sql(table), [for_copy(table, Path(path).read_bytes())])
        return
    query(
        connection,
        f"LOAD DATA LOCAL INFILE %s INTO TABLE {quote_name(table.name)} "
        f"{CSV_DIALECT_SQL} {csv_columns_sql(table, layout)}",
        [str(path)],
    )
    assert not connection.warning_count(), query(connection, "SHOW WARNINGS")


def load_world(endpoint, world=None, layout=1):
    """Creates, fills, indexes and analyzes the tables in an empty database; returns the results."""
    folder, tables = generated(world or small_world(), layout)
    with connect_to_load(endpoint) as connection:
        dialect = DIALECTS[ServerKind.of(dialect_at(endpoint).version(connection))]
        for name, table in TABLES.items():
            query(connection, dialect.create_table_sql(table, layout))
            for receipt in tables[name].objects:
                load_csv(connection, table, folder / receipt.key, layout)
            for index in table.late_indexes:
                query(connection, dialect.add_index_sql(table, index))
        analyze = "ANALYZE TABLE" if endpoint.protocol == "mysql" else "VACUUM (ANALYZE)"
        query(connection, f"{analyze} {', '.join(map(dialect.quote, TABLES))}")
    return tables
