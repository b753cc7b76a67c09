"""Everything that would stop IMPORT INTO or BR, found at init.

A trial import of one row takes TiDB through every check that a table's will meet. It is meant to
succeed: TiDB logs the whole text of a statement that fails, keys included.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment, FindingLog
from coordinator.engines.base import OR_LOAD_DATA
from coordinator.engines.tidb import jobs
from coordinator.engines.tidb.br import br_problems
from coordinator.engines.tidb.cluster import describe_cluster, warn_of_settings
from coordinator.engines.tidb.jobs import GLOBAL_SORT_THREADS
from coordinator.engines.tidb.privileges import TidbPrivileges
from coordinator.engines.tidb.release import Release, release_in
from coordinator.engines.tidb.store_uri import import_key_problems
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import IMPORT_INTO, Scenario
from coordinator.targets import ownership
from coordinator.targets.locations import sort_workspace, source_store
from coordinator.targets.target import Target
from shared.base.finding_codes import Code
from shared.base.phrases import format_size
from shared.base.waiting import polls
from shared.db.dialects.mysql.dialect import is_on
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.object_store import StoreError, StoreSpec, open_store, with_keys

OLDEST = Release(7, 5, 0)  # Fencing needs the session alias, and a baseline needs BR's statistics.
OLDEST_FOR_IMPORT = Release(8, 1, 0)  # Before it, a cluster takes one job at a time.
OLDEST_ADVISED, ADVISED = Release(8, 5, 2), Release(8, 5, 6)
JOB_LIMIT_BYTES = {True: 40 * 2**40, False: 10 * 2**40}  # With Global Sort, and without.
_CORES = """
    SELECT VALUE FROM information_schema.CLUSTER_HARDWARE
    WHERE TYPE = 'tidb' AND DEVICE_TYPE = 'cpu' AND NAME = 'cpu-logical-cores'"""
_OR_LOCAL_SORT = "or set prepare.global_sort to false."
PATIENCE_S = 120.0
_READ_TIMEOUT_S = 120  # TiDB is slow to give up on a store that drops its packets.


def preflight(env: Environment, target: Target) -> list[str]:
    scenario, problems = env.scenario, []
    imports = target.engine.import_executor(scenario) == IMPORT_INTO
    release, oldest = release_in(target.version), OLDEST_FOR_IMPORT if imports else OLDEST
    if release and release < oldest:
        cure = f", or {OR_LOAD_DATA}" if release >= OLDEST else ""
        problems.append(f"TiDB {release} is too old. Use {oldest} or later{cure}.")
    elif release and release < OLDEST_ADVISED:
        env.findings.warn(
            Code.OLD_TIDB,
            f"TiDB {release} is older than {OLDEST_ADVISED}, which fixed faults in Global Sort and "
            f"wrong results of hash joins. Use {ADVISED} if you can.",
        )
    warn_of_settings(describe_cluster(target, scenario), env.findings)
    if imports:
        problems += _import_problems(env, target)
    if baseline_kind(scenario) == "br":
        problems += br_problems(env, target)
    return problems


def job_limit_problems(scenario: Scenario, table_bytes: Mapping[str, int]) -> list[str]:
    """It needs no server."""
    global_sort = scenario.prepare.global_sort
    limit = JOB_LIMIT_BYTES[global_sort]
    cure = "Choose a smaller size" + ("" if global_sort else ", or turn prepare.global_sort on")
    return [
        f"Table {table} comes to {format_size(size)}, over the {format_size(limit)} that TiDB "
        f"supports in one IMPORT INTO. {cure}."
        for table, size in table_bytes.items()
        if size > limit
    ]


def _import_problems(env: Environment, target: Target) -> list[str]:
    scenario, store = env.scenario, source_store(env.scenario, env.attempt)
    problems = []
    if scenario.prepare.global_sort:
        with target.connect(select_database=False) as connection:
            problems = _global_sort_problems(scenario, connection)
    if not store.is_s3:
        problems.append(
            f"TiDB's IMPORT INTO reads from S3. Set object_store.uri, or {OR_LOAD_DATA}."
        )
    elif set("*[\\") & set(store.prefix):
        problems.append(
            "object_store.uri holds *, [ or \\, which TiDB reads as a pattern. "
            "Choose a prefix without them."
        )
    elif exposed := import_key_problems(scenario, target):
        problems += exposed  # The rehearsal would send them.
    else:
        _warn_of_temporary_keys(env.scenario, env.findings, store)
        problems += rehearsal_problems(
            env, target, global_sort=scenario.prepare.global_sort and not problems
        )
    return problems


def _warn_of_temporary_keys(scenario: Scenario, findings: FindingLog, store: StoreSpec) -> None:
    with suppress(StoreError):  # The store's own preflight says that there are no keys.
        if scenario.object_store.server_credentials == "send" and with_keys(store).session_token:
            findings.warn(
                Code.TEMPORARY_KEYS,
                "The store's keys are temporary, and TiDB cannot renew them. All jobs are "
                "submitted at once, so the keys must outlast the whole import. Otherwise set "
                'object_store.server_credentials = "own".',
            )


def _global_sort_problems(scenario: Scenario, connection: Connection) -> list[str]:
    problems = []
    [(distributed,)] = query(connection, "SELECT @@global.tidb_enable_dist_task")
    if not is_on(distributed):
        problems.append(
            "Global Sort needs distributed tasks. "
            f"Run SET GLOBAL tidb_enable_dist_task = ON, {_OR_LOCAL_SORT}"
        )
    if scenario.prepare.import_threads < GLOBAL_SORT_THREADS:
        problems.append(
            f"Global Sort needs {GLOBAL_SORT_THREADS} threads, and prepare.import_threads is "
            f"{scenario.prepare.import_threads}. Raise it, {_OR_LOCAL_SORT}"
        )
    cores = []
    with suppress(DbError):  # It takes the CONFIG privilege. The rehearsal asks too.
        cores = [int(value) for (value,) in query(connection, _CORES)]
    if cores and max(cores) < GLOBAL_SORT_THREADS:
        problems.append(
            f"Global Sort needs a TiDB node with {GLOBAL_SORT_THREADS} cores, and the largest "
            f"has {max(cores)}. Use a larger one, {_OR_LOCAL_SORT}"
        )
    return problems


def rehearsal_problems(env: Environment, target: Target, global_sort: bool) -> list[str]:
    is_foreign = ownership.foreign_table_problems(target, env.attempt)
    if is_foreign or not TidbPrivileges(target, env.attempt).allow_a_load():
        return []  # init refuses for those, in words of their own.
    name = f"tipoc_probe_{env.attempt.id}"
    folder, base = (
        source_store(env.scenario, env.attempt).child(name),
        sort_workspace(env.scenario, env.attempt),
    )
    workspace = base.child(name) if base and global_sort else None
    try:
        with (
            _scratch_object(folder, workspace),
            ownership.probe_table(target, env.attempt) as table,
        ):
            job = _import(env.scenario, env.console, target, table, folder, workspace)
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
    scenario: Scenario,
    console: Console,
    target: Target,
    table: str,
    folder: StoreSpec,
    workspace: StoreSpec | None,
) -> jobs.Job:
    """The job as it last stood. One that has not ended is cancelled."""
    try:
        with (
            target.connect(read_timeout=_READ_TIMEOUT_S) as connection,
            console.waiting("TiDB to import a trial file", PATIENCE_S),
        ):
            job = jobs.submit(connection, scenario, table, "(id)", folder, workspace)
            for _ in islice(polls(PATIENCE_S, 0.05, longest_pause_s=1.0), 1, None):
                if (job := jobs.refreshed(connection, job)).ended:
                    break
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
