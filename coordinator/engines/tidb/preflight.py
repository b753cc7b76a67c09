"""Everything that would stop IMPORT INTO or BR, found at init."""

from collections.abc import Mapping
from contextlib import suppress

from coordinator.attempt.environment import Environment
from coordinator.engines.base import OR_LOAD_DATA
from coordinator.engines.tidb.br import br_problems
from coordinator.engines.tidb.jobs import GLOBAL_SORT_THREADS
from coordinator.engines.tidb.key_transit import import_key_problems
from coordinator.engines.tidb.probe import rehearsal_problems
from coordinator.engines.tidb.release import Release, release_in
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import IMPORT_INTO, Scenario
from coordinator.targets.locations import source_store
from coordinator.targets.target import Target
from shared.base.finding_codes import Code
from shared.base.phrases import format_size
from shared.db.dialects.mysql.dialect import is_on
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.object_store import StoreError, StoreSpec, with_keys

OLDEST = Release(7, 5, 0)  # Fencing needs the session alias, and a baseline needs BR's statistics.
OLDEST_FOR_IMPORT = Release(8, 1, 0)  # Before it, a cluster takes one job at a time.
OLDEST_ADVISED, ADVISED = Release(8, 5, 2), Release(8, 5, 6)
JOB_LIMIT_BYTES = {True: 40 * 2**40, False: 10 * 2**40}  # With Global Sort, and without.
_CORES = """
    SELECT VALUE FROM information_schema.CLUSTER_HARDWARE
    WHERE TYPE = 'tidb' AND DEVICE_TYPE = 'cpu' AND NAME = 'cpu-logical-cores'"""
_OR_LOCAL_SORT = "or set prepare.global_sort to false."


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
    scenario, store = env.scenario, source_store(env)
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
        _warn_of_temporary_keys(env, store)
        problems += rehearsal_problems(
            env, target, global_sort=scenario.prepare.global_sort and not problems
        )
    return problems


def _warn_of_temporary_keys(env: Environment, store: StoreSpec) -> None:
    with suppress(StoreError):  # The store's own preflight says that there are no keys.
        if (
            env.scenario.object_store.server_credentials == "send"
            and with_keys(store).session_token
        ):
            env.findings.warn(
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
