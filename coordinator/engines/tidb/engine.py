"""TiDB's engine."""

from collections.abc import Callable, Collection, Mapping, Sequence

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment, FindingLog
from coordinator.engines.base import connected
from coordinator.engines.mysql.catalog import MysqlCatalog
from coordinator.engines.mysql.contact import process_identity
from coordinator.engines.mysql.engine import COMMON_VARIABLES, INNODB_VARIABLES, MysqlFamilyEngine
from coordinator.engines.mysql.lock_waits import LockWaits, Wait
from coordinator.engines.tidb import jobs, tiflash
from coordinator.engines.tidb.balance import await_balance
from coordinator.engines.tidb.baseline import BrBaseline
from coordinator.engines.tidb.cluster import describe_cluster, during, warn_of_settings
from coordinator.engines.tidb.global_variables import TidbGlobals
from coordinator.engines.tidb.importer import TidbImporter
from coordinator.engines.tidb.index_sort import add_index, index_sort_warnings
from coordinator.engines.tidb.jobs import send_once_open
from coordinator.engines.tidb.preflight import job_limit_problems, preflight
from coordinator.engines.tidb.presplit import split_regions
from coordinator.engines.tidb.privileges import TidbPrivileges
from coordinator.engines.tidb.reader import TidbReader
from coordinator.engines.tidb.statistics import TidbStatistics
from coordinator.engines.tidb.store_uri import import_key_problems
from coordinator.engines.tidb.summary import StatementCounter, TidbPlanCache
from coordinator.evidence.load import BalanceWait
from coordinator.evidence.observation import Cluster
from coordinator.evidence.window import Presplit
from coordinator.scenario.model import IMPORT_INTO, BaselineKind, Scenario
from coordinator.targets.global_variables import GlobalVariables
from coordinator.targets.loading import Baseline, Importer, Statistics
from coordinator.targets.plan_cache import PlanCache
from coordinator.targets.reader import Reader
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection, query
from shared.db.topology import Address, Topology
from shared.world.schema import Index, Table
from shared.world.trade_stripes import TradeStripes

_TIDB_VARIABLES = """
    tidb_analyze_version tidb_distsql_scan_concurrency tidb_enable_1pc tidb_enable_async_commit
    tidb_enable_auto_analyze tidb_enable_dist_task tidb_enable_instance_plan_cache
    tidb_enable_non_prepared_plan_cache tidb_enable_prepared_plan_cache tidb_enable_resource_control
    tidb_executor_concurrency tidb_gc_life_time tidb_mem_quota_query tidb_rc_read_check_ts
    tidb_replica_read tidb_server_memory_limit tidb_session_plan_cache_size tidb_txn_mode
""".split()  # noqa: SIM905
_TIDB_HOLDERS = "SELECT session_id FROM mysql.tidb_mdl_view WHERE db_name = DATABASE()"


class TidbCatalog(MysqlCatalog):
    def release(self, connection: Connection, tables: Collection[str]) -> None:
        jobs.cancel_jobs(connection, self._database, tables)

    def _reason_to_keep(self, connection: Connection) -> str | None:
        return None  # TiDB has neither routines nor events.

    def _change(self, connection: Connection, sql: str) -> None:
        send_once_open(connection, sql)


class TidbLockWaits(LockWaits):
    _processes = "CLUSTER_PROCESSLIST"  # Behind a proxy, a session may be on another node.

    def _wait_of(self, session: int, state: str, is_ddl: bool) -> Wait | None:
        """Its state never shows a wait."""
        return ("a metadata lock", [_TIDB_HOLDERS]) if is_ddl and self._ids(_TIDB_HOLDERS) else None


class TidbEngine(MysqlFamilyEngine):
    recorded_variables = frozenset({*COMMON_VARIABLES, *_TIDB_VARIABLES})
    _only_for_show = INNODB_VARIABLES
    _catalog, _privileges, _lock_waits = TidbCatalog, TidbPrivileges, TidbLockWaits

    @staticmethod
    def identity(connection: Connection) -> str:
        return "tidb"  # Its front ends are of one cluster.

    def instances(self, topology: Topology) -> Sequence[Endpoint]:
        return list(dict.fromkeys(topology.writers))

    def is_one_server(self, first: Address, second: Address) -> bool:
        """Two front ends of a cluster count as two."""
        with connected(first.endpoint) as one, connected(second.endpoint) as other:
            is_same_address = first.endpoint.address == second.endpoint.address
            return is_same_address or process_identity(one) == process_identity(other)

    def shares_a_writers_limits(self, topology: Topology, replica: Endpoint) -> bool:
        return replica.address in {each.address for each in topology.writers}

    def method_problems(self, env: Environment) -> list[str]:
        return preflight(env, self._target)

    @staticmethod
    def size_problems(scenario: Scenario, table_bytes: Mapping[str, int]) -> list[str]:
        imports = scenario.prepare.import_executor in (None, IMPORT_INTO)
        return job_limit_problems(scenario, table_bytes) if imports else []

    def key_problems(self, scenario: Scenario) -> list[str]:
        return import_key_problems(scenario, self._target)

    def presplit_problems(self, scenario: Scenario) -> list[str]:
        return []

    def index_sort_warnings(self, rows: Mapping[str, int]) -> list[str]:
        return index_sort_warnings(self._target, rows)

    def import_executor(self, scenario: Scenario) -> str:
        return scenario.prepare.import_executor or IMPORT_INTO

    def importer(self, env: Environment, threads: int) -> Importer:
        if self.import_executor(env.scenario) == IMPORT_INTO:
            return TidbImporter(env, self._target)
        return super().importer(env, threads)

    def add_index(
        self, connection: Connection, table: Table, index: Index, console: Console
    ) -> None:
        add_index(connection, self._target.dialect.add_index_sql(table, index), index.name, console)

    def statistics(self) -> Statistics:
        return TidbStatistics()

    def baseline(self, kind: BaselineKind, env: Environment) -> Baseline:
        return BrBaseline(env, self._target)

    def await_column_store(self, env: Environment, after_load: Sequence[str]) -> None:
        tiflash.await_replicas(env, self._target, after_load)

    def trading_variables(self) -> Mapping[str, str]:
        return tiflash.ON_TIKV if tiflash.replicas_of(self._target) else {}

    def set_up_audit(self, connection: Connection) -> None:
        for name, value in tiflash.ON_TIKV.items():
            query(connection, f"SET SESSION {name} = %s", [value])

    def await_balance(self, env: Environment) -> BalanceWait:
        return await_balance(env)

    def split_regions(
        self, stripes: TradeStripes, console: Console, findings: FindingLog
    ) -> Presplit:
        return split_regions(self._target, stripes, console, findings)

    def global_variables(self) -> GlobalVariables:
        return TidbGlobals(self._target, self._only_for_show)

    def statement_counter(self, topology: Topology) -> Callable[[], int | None]:
        """It is of this database."""
        return StatementCounter(topology.writers[0])

    def plan_cache(self) -> PlanCache:
        return TidbPlanCache(self._target.topology.writers[0])

    def readers(self, session_names: Callable[[], Sequence[str]]) -> dict[Endpoint, Reader]:
        """Any address speaks for the whole cluster."""
        endpoint = self._target.topology.writers[0]
        return {endpoint: TidbReader(self._target.dialect, endpoint.database, session_names)}

    def cluster(self, scenario: Scenario, findings: FindingLog) -> Cluster:
        cluster = describe_cluster(self._target, scenario)
        warn_of_settings(cluster, findings)
        return cluster

    def cluster_during(self, cluster: Cluster, unix_start_s: float, seconds: float) -> Cluster:
        return during(cluster, unix_start_s, seconds)
