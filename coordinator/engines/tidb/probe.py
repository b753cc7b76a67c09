"""A trial IMPORT INTO of one row, which takes TiDB through every check that a table's will meet.

It is meant to succeed: TiDB logs the whole text of a statement that fails, keys included.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coordinator.attempt.environment import Environment
from coordinator.engines.tidb import jobs
from coordinator.engines.tidb.privileges import TidbPrivileges
from coordinator.targets import ownership
from coordinator.targets.locations import sort_workspace, source_store
from coordinator.targets.target import Target
from shared.base.finding_codes import Code
from shared.db.errors import DbError
from shared.object_store import StoreError, StoreSpec, open_store

PATIENCE_S = 120.0
_READ_TIMEOUT_S = 120  # TiDB is slow to give up on a store that drops its packets.
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0


def rehearsal_problems(env: Environment, target: Target, global_sort: bool) -> list[str]:
    is_foreign = ownership.foreign_table_problems(target, env.attempt)
    if is_foreign or not TidbPrivileges(target, env.attempt).allow_a_load():
        return []  # init refuses for those, in words of their own.
    name = f"tipoc_probe_{env.attempt.id}"
    folder, base = source_store(env).child(name), sort_workspace(env)
    workspace = base.child(name) if base and global_sort else None
    try:
        with (
            _scratch_object(folder, workspace),
            ownership.probe_table(target, env.attempt) as table,
        ):
            job = _import(env, target, table, folder, workspace)
    except StoreError:
        return []  # The store's own preflight says that tipoc can't use it.
    except DbError as error:
        return [jobs.explain(error, env.scenario, "a trial file")]
    if not job.ended:
        env.findings.warn(
            Code.TRIAL_IMPORT_UNFINISHED,
            f"TiDB accepted a trial import of one row, but had not finished it after "
            f"{PATIENCE_S:g} s. Other jobs may hold its cores: see SHOW IMPORT JOBS.",
        )
    elif (job.status, job.rows) != ("finished", 1):
        return [
            f"A trial import of one row, job {job.id}, {job.status} in TiDB with {job.rows} rows: "
            f"{job.message or 'it gave no reason'}. See TiDB's log, and check that every TiDB node "
            "can reach the store."
        ]
    return []


def _import(
    env: Environment, target: Target, table: str, folder: StoreSpec, workspace: StoreSpec | None
) -> jobs.Job:
    """The job as it last stood. One that has not ended is cancelled."""
    deadline_s, pause_s = time.monotonic() + PATIENCE_S, _SHORTEST_PAUSE_S
    try:
        with (
            target.connect(read_timeout=_READ_TIMEOUT_S) as connection,
            env.console.waiting("TiDB to import a trial file", PATIENCE_S),
        ):
            job = jobs.submit(connection, env.scenario, table, "(id)", folder, workspace)
            while not job.ended and time.monotonic() < deadline_s:
                time.sleep(pause_s)
                job, pause_s = jobs.refreshed(connection, job), min(pause_s * 2, _LONGEST_PAUSE_S)
            return job
    finally:
        with target.connect(read_timeout=_READ_TIMEOUT_S) as connection:  # Ctrl-C cuts the other.
            jobs.cancel_jobs(connection, target.database, [table])


@contextmanager
def _scratch_object(folder: StoreSpec, workspace: StoreSpec | None) -> Iterator[None]:
    store = open_store(folder, patient=False)
    writer = store.create("row.csv", 2)
    try:
        writer.write(b"1\n")
        writer.finish()
        yield
    finally:
        store.delete()
        if workspace:  # TiDB clears it only later.
            with suppress(StoreError):  # It must not hide what TiDB said of the same place.
                open_store(workspace, patient=False).delete()
