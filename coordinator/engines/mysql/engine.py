"""The engines of MySQL and MariaDB, and what TiDB's has in common with them."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from MySQLdb.constants import ER

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.engines.base import BaseEngine, connected
from coordinator.engines.mysql import contact
from coordinator.engines.mysql.catalog import MysqlCatalog
from coordinator.engines.mysql.global_variables import MysqlGlobals
from coordinator.engines.mysql.load_data import LoadDataImporter
from coordinator.engines.mysql.lock_waits import LockWaits
from coordinator.engines.mysql.privileges import Privileges
from coordinator.engines.mysql.reader import InnodbReader, MysqlReader
from coordinator.engines.mysql.statistics import InnodbStatistics
from coordinator.scenario.model import LOAD_DATA, Scenario
from coordinator.targets.global_variables import GlobalVariables
from coordinator.targets.loading import Importer, Statistics
from coordinator.targets.reader import Reader
from coordinator.targets.target import Target
from shared.base.dialect import release_of
from shared.base.phrases import some
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.dialects.mysql.dialect import shown
from shared.db.dialects.mysql.probes import refuses_pipelining
from shared.db.dialects.mysql.python_tls import login_problem
from shared.db.dialects.mysql.session_setup import UNFIT_SQL_MODES
from shared.db.endpoint import Endpoint
from shared.db.errors import OF_STATEMENTS, DbError, tolerating
from shared.db.queries import Connection, query
from shared.db.topology import Topology
from shared.world.catalog import LOADED_WATERMARK
from shared.world.schema import Index, Table

# Those that bear on a result. A server reports the ones that it has.
COMMON_VARIABLES = """
    character_set_server collation_server hostname innodb_lock_wait_timeout max_connections
    max_prepared_stmt_count sql_mode transaction_isolation tx_isolation version_comment wait_timeout
""".split()  # noqa: SIM905
# TiDB has most of these too, but only for show.
INNODB_VARIABLES = """
    binlog_format innodb_adaptive_hash_index innodb_buffer_pool_size innodb_doublewrite
    innodb_flush_log_at_trx_commit innodb_flush_method innodb_io_capacity innodb_log_file_size
    innodb_redo_log_capacity innodb_snapshot_isolation local_infile log_bin performance_schema
    query_cache_type sync_binlog table_open_cache thread_handling version_compile_machine
    version_compile_os
""".split()  # noqa: SIM905
_MYSQL_COUNTERS = (
    "Com_select",
    "Com_insert",
    "Com_insert_select",
    "Com_update",
    "Com_update_multi",
    "Com_delete",
    "Com_delete_multi",
)
_SORT_BUFFER_BYTES = 64 * 2**20  # MySQL has 1 MB unless asked.
# MariaDB's temporary tables hash neighbouring ids badly, so each lookup slows as they grow.
_TRADES_IN_A_MARIADB_RANGE = 4_000


class MysqlFamilyEngine(BaseEngine):
    recorded_variables = frozenset({*COMMON_VARIABLES, *INNODB_VARIABLES})
    route = staticmethod(contact.route)
    identity = staticmethod(contact.process_identity)
    is_one_database = staticmethod(contact.is_one_database)
    _oldest: tuple[int, ...] = ()
    _only_for_show: Collection[str] = ()  # Variables that the server lists, but does not heed.
    _replication_sql = "SHOW REPLICA STATUS"
    _catalog, _privileges, _lock_waits = MysqlCatalog, Privileges, LockWaits
    _reader: type[Reader] = InnodbReader

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.catalog = self._catalog(target.dialect, target.database)

    @staticmethod
    def login_cure(error: DbError) -> str | None:
        return contact.LOGIN_CURES.get(error.number)

    def connection_limits(self, connection: Connection, user: str) -> dict[str, tuple[int, int]]:
        allowed = shown(connection, "GLOBAL VARIABLES", ["max_connections"])
        allowed |= shown(connection, "SESSION VARIABLES", ["max_user_connections"])
        status = shown(connection, "GLOBAL STATUS", ["Threads_connected"])
        users = query(connection, "SELECT USER FROM information_schema.PROCESSLIST")
        held = {
            "max_connections": int(status.get("Threads_connected", len(users))),
            "max_user_connections": users.count((user,)),
        }
        return {name: (int(x), held[name]) for name, x in allowed.items() if int(x)}  # 0 is none.

    def prepared_limit(self, connection: Connection) -> int:
        name = "max_prepared_stmt_count"
        return int(shown(connection, "GLOBAL VARIABLES", [name]).get(name, -1))

    def has_no_source(self, connection: Connection) -> bool:
        with tolerating(*OF_STATEMENTS):
            return not query(connection, self._replication_sql)
        return False

    def refuses_pipelining(self, endpoint: Endpoint) -> bool:
        return refuses_pipelining(endpoint)

    def tuned_login_problem(self, endpoint: Endpoint) -> str | None:
        return login_problem(endpoint)

    def version_problems(self) -> list[str]:
        version = self._target.version
        if release_of(version) >= self._oldest:
            return []
        return [f"The server is {version}. Use {'.'.join(map(str, self._oldest))} or later."]

    def layout_problems(self, connection: Connection) -> list[str]:
        sql = "SELECT LENGTH(UNHEX(SHA2('', 256))), CAST(%s AS DATETIME(6)) < CURRENT_TIMESTAMP(6)"
        with tolerating(*OF_STATEMENTS):
            if query(connection, sql, (LOADED_WATERMARK,)) == [(32, 1)]:
                return []
        return ["Layout 2 needs SHA2 and microsecond times, which this server lacks. Use layout 1."]

    def privilege_problems(self, env: Environment, *, loads: bool) -> list[str]:
        return self._privileges(self._target, env.attempt).problems(
            loads=loads, only_reads=env.only_reads, uses_replicas=env.stage == "run"
        )

    def front_end_problems(self, connection: Connection, scenario: Scenario) -> list[str]:
        name = "enforce_storage_engine"
        enforced = shown(connection, "SESSION VARIABLES", [name]).get(name)
        if enforced and enforced.lower() != "innodb":
            return [
                f"The server's {name} is {enforced}, and tipoc's tables need InnoDB and its "
                f"transactions. Run SET GLOBAL {name} = NULL."
            ]
        if self.import_executor(scenario) != LOAD_DATA:
            return []
        if _refuses_load_data(connection, self._target):
            return [
                "This front end does not pass LOAD DATA LOCAL on, and the import needs it. Give "
                "target.url the server's own address for init, prepare and any run that restores. "
                "Other runs can use the front end, with --set target.url."
            ]
        if self._session_variables(connection, "local_infile").get("local_infile") != "OFF":
            return []
        return [
            "The server's local_infile is OFF, and the import needs it ON. "
            "Run SET GLOBAL local_infile = ON."
        ]

    def session_problems(self, connection: Connection, *, writes: bool) -> Iterator[str]:
        names = "binlog_format", "log_bin", "sql_log_bin", "sql_mode"
        found = self._session_variables(connection, *names)
        if modes := sorted(UNFIT_SQL_MODES.intersection(found.get("sql_mode", "").split(","))):
            yield (
                f"target.session.sql_mode: {some(modes)} changes what the SQL means. Leave it out."
            )
        logs = found.get("log_bin") == found.get("sql_log_bin") == "ON"
        if writes and logs and found.get("binlog_format") == "STATEMENT":
            yield (
                "The binary log is on with binlog_format = STATEMENT, so the server would reject "
                "every write at READ COMMITTED (error 1665). Run SET GLOBAL binlog_format = 'ROW'."
            )

    def import_executor(self, scenario: Scenario) -> str:
        return scenario.prepare.import_executor or LOAD_DATA

    def importer(self, env: Environment, threads: int) -> Importer:
        return LoadDataImporter(self._target, env.attempt.layout, threads)

    def add_index(
        self, connection: Connection, table: Table, index: Index, console: Console
    ) -> None:
        try:
            query(connection, self._target.dialect.add_index_sql(table, index))
        except DbError as error:
            if error.number != ER.DUP_KEYNAME:
                raise

    def statistics(self) -> Statistics:
        return InnodbStatistics()

    def variables(self, connection: Connection) -> dict[str, str]:
        return self._meant(query(connection, "SHOW GLOBAL VARIABLES"))

    def global_variables(self) -> GlobalVariables:
        return MysqlGlobals(self._target)

    def statement_counter(self, topology: Topology) -> Callable[[], int | None]:
        return lambda: self._statement_count(topology)

    def _statement_count(self, topology: Topology) -> int | None:
        """It is of the whole server."""
        lagging = [x for x in topology.of_replicas.one_for_each_server if x in topology.lagging]
        # A replica may count the writes that it applies, which the primary has counted.
        counters: list[tuple[Endpoint, Sequence[str]]] = [
            (each, ["Com_select"]) for each in lagging
        ]
        counters += [(each, _MYSQL_COUNTERS) for each in topology.primaries.one_for_each_server]
        total = 0
        with suppress(DbError):
            for endpoint, names in counters:
                with connected(endpoint) as connection:
                    total += sum(map(int, shown(connection, "GLOBAL STATUS", names).values()))
            return total
        return None

    def readers(self, session_names: Callable[[], Sequence[str]]) -> dict[Endpoint, Reader]:
        dialect, endpoints = self._target.dialect, self._target.topology.endpoints
        return {each: self._reader(dialect, each.database, session_names) for each in endpoints}

    def lock_waits(
        self, connection: Connection, at: Endpoint, sessions: list[int], longer_than_s: float
    ) -> dict[int, str]:
        connection.use(at.database)
        return self._lock_waits(self._target, connection, at).of(sessions, longer_than_s)

    def _session_variables(self, connection: Connection, *names: str) -> dict[str, str]:
        return self._meant(shown(connection, "SESSION VARIABLES", names).items())

    def _meant(self, variables: Iterable[tuple[str, object]]) -> dict[str, str]:
        return {name: str(value) for name, value in variables if name not in self._only_for_show}


class MysqlEngine(MysqlFamilyEngine):
    explain_sql = "EXPLAIN FORMAT=TRADITIONAL"  # From its ninth release, it may answer with a tree.
    _oldest = (8, 0)
    _reader = MysqlReader

    def add_index(
        self, connection: Connection, table: Table, index: Index, console: Console
    ) -> None:
        with suppress(DbError):  # The variable came with 8.0.27.
            query(connection, f"SET innodb_ddl_buffer_size = {_SORT_BUFFER_BYTES}")
        super().add_index(connection, table, index, console)


class MariadbEngine(MysqlFamilyEngine):
    _oldest = (10, 5)
    _replication_sql = "SHOW ALL REPLICAS STATUS"

    def importer(self, env: Environment, threads: int) -> Importer:
        return LoadDataImporter(self._target, env.attempt.layout, threads, self._may_bulk())

    def _may_bulk(self) -> bool:
        """Earlier releases have faults in it, and one large transaction burdens replication."""
        release = release_of(self._target.version)
        if not (release >= (11, 4, 5) or (10, 11, 11) <= release < (11,)):
            return False
        with self._target.connect() as connection:
            replication = shown(connection, "GLOBAL VARIABLES", ("log_bin", "wsrep_on"))
        return all(value == "OFF" for value in replication.values())

    def set_up_audit(self, connection: Connection) -> None:
        # It would group each trade's history anew, and not a whole range's in one pass.
        query(connection, "SET SESSION optimizer_switch = 'split_materialized=off'")

    def trades_in_an_audit_range(self) -> int | None:
        """If a user has dropped this index, each range scans the table, so few are best."""
        with self._target.connect() as connection:
            indexes = self.catalog.indexes(connection, "holding_history").values()
        return _TRADES_IN_A_MARIADB_RANGE if any(x[0] == "hh_t_id" for x in indexes) else None


def _refuses_load_data(connection: Connection, target: Target) -> bool:
    """As ProxySQL does. A server finds the table missing, before it asks for the file."""
    table = f"{quote_name(target.database)}.tipoc_absent_{uuid.uuid4().hex}"
    try:
        query(connection, f"LOAD DATA LOCAL INFILE '/dev/null' INTO TABLE {table}")
    except DbError as error:
        return error.number == ER.UNKNOWN_COM_ERROR and "LOAD DATA" in error.text
    return False
