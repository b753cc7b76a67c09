"""A rehearsal of IMPORT INTO, which asks TiDB itself about privileges, the store and its threads.

The scratch table holds a row. So TiDB goes through those checks, refuses, and makes no job.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import MySQLdb

from coordinator.attempt.environment import Environment
from coordinator.targets import ownership
from coordinator.targets.locations import sort_workspace, source_store
from coordinator.targets.target import Target
from coordinator.targets.tidb import jobs
from shared.base.dialect import quote_name
from shared.db.queries import query
from shared.object_store import StoreError, StoreSpec, open_store

_READ_TIMEOUT_S = 120  # TiDB is slow to give up on a store that drops its packets.


def rehearsal_problems(env: Environment, target: Target, global_sort: bool) -> list[str]:
    if ownership.foreign_table_problems(target, env.attempt):
        return []  # init refuses such a database, and we write nothing in it.
    folder = source_store(env).child(f"tipoc_probe_{env.attempt.id}")
    workspace = sort_workspace(env) if global_sort else None
    try:
        with (
            ownership.probe_table(target, env.attempt) as name,
            _scratch_object(folder),
            target.connect(read_timeout=_READ_TIMEOUT_S) as connection,
        ):
            query(connection, f"INSERT INTO {quote_name(name)} VALUES (1)")
            jobs.submit(connection, env.scenario, name, "(id)", folder, workspace)
    except StoreError:
        return []  # The store's own preflight says that tipoc can't use it.
    except MySQLdb.Error as error:
        if jobs.precheck_of(error) is not jobs.Precheck.NOT_EMPTY:
            return [jobs.explain(error, env.scenario, "a trial file")]
    return []


@contextmanager
def _scratch_object(folder: StoreSpec) -> Iterator[None]:
    store = open_store(folder, patient=False)
    writer = store.create("row.csv", 2)
    try:
        writer.write(b"2\n")
        writer.finish()
        yield
    finally:
        store.delete()
