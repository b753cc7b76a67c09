"""The engine of PostgreSQL."""

from collections.abc import Callable, Iterator, Sequence

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.engines.base import BaseEngine
from coordinator.engines.postgresql import contact, replication
from coordinator.engines.postgresql.catalog import PostgresqlCatalog
from coordinator.engines.postgresql.copy_import import CopyImporter
from coordinator.engines.postgresql.global_variables import PostgresqlGlobals
from coordinator.engines.postgresql.lock_waits import lock_waits
from coordinator.engines.postgresql.plans import with_table_sizes
from coordinator.engines.postgresql.privileges import privilege_problems
from coordinator.engines.postgresql.proofs import bare_connection, isolation_problems
from coordinator.engines.postgresql.reader import PostgresqlReader
from coordinator.engines.postgresql.statement_count import NO_COUNT, statement_counter
from coordinator.engines.postgresql.statistics import PostgresqlStatistics
from coordinator.engines.postgresql.template import TemplateBaseline
from coordinator.scenario.model import COPY, BaselineKind, Scenario
from coordinator.targets.global_variables import GlobalVariables
from coordinator.targets.loading import Baseline, Importer, Statistics
from coordinator.targets.ownership import probe_table
from coordinator.targets.reader import Reader
from coordinator.targets.target import Target
from shared.base.dialect import release_of
from shared.db.endpoint import Endpoint
from shared.db.errors import OF_STATEMENTS, Fault, tolerating
from shared.db.queries import Connection, Row, query
from shared.db.topology import Topology
from shared.world.schema import Index, Table

_OLDEST = 14
# Those that bear on a result. A server reports the ones that it has.
_VARIABLES = """
    autovacuum checkpoint_completion_target checkpoint_timeout commit_delay data_checksums
    deadlock_timeout default_statistics_target effective_cache_size effective_io_concurrency fsync
    full_page_writes huge_pages io_method jit maintenance_work_mem max_connections
    max_parallel_workers_per_gather max_wal_size plan_cache_mode random_page_cost server_encoding
    shared_buffers shared_preload_libraries synchronous_commit synchronous_standby_names
    wal_buffers wal_compression wal_level wal_sync_method wal_writer_delay work_mem
""".split()  # noqa: SIM905
_LIMITS = """
    WITH sessions AS (
        SELECT * FROM pg_stat_activity WHERE usename IS NOT NULL AND datname IS NOT NULL),
    me AS (SELECT * FROM pg_roles WHERE rolname = current_user)
    SELECT 'max_connections', current_setting('max_connections')::int - CASE WHEN rolsuper THEN 0
            ELSE current_setting('superuser_reserved_connections')::int
                + COALESCE(current_setting('reserved_connections', true)::int, 0) END,
        (SELECT COUNT(*) FROM sessions)
    FROM me
    UNION ALL SELECT 'the role''s CONNECTION LIMIT', rolconnlimit,
        (SELECT COUNT(*) FROM sessions WHERE usename = rolname)
    FROM me WHERE rolconnlimit >= 0 AND NOT rolsuper
    UNION ALL SELECT 'the database''s CONNECTION LIMIT', datconnlimit,
        (SELECT COUNT(*) FROM sessions WHERE datid = d.oid)
    FROM me, pg_database d WHERE datname = %s AND datconnlimit >= 0 AND NOT rolsuper"""


class PostgresqlEngine(BaseEngine):
    recorded_variables = frozenset(_VARIABLES)
    no_count_reason = NO_COUNT
    route = staticmethod(contact.route)
    login_cure = staticmethod(contact.login_cure)
    identity = staticmethod(contact.identity)
    is_one_database = staticmethod(contact.is_one_database)

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.catalog = PostgresqlCatalog(target)

    def connection_limits(self, connection: Connection, user: str) -> dict[str, tuple[int, int]]:
        with tolerating(*OF_STATEMENTS):
            found = query(connection, _LIMITS, [self._target.database])
            return {name: (most, held) for name, most, held in found}
        return {}

    def has_no_source(self, connection: Connection) -> bool:
        return replication.has_no_source(connection)

    def source_problems(self, primary: Connection) -> list[str]:
        return replication.source_problems(primary)

    def replicates_only_rows(self, replica: Connection) -> bool:
        return replication.is_subscriber(replica, self._target.database)

    def refuses_pipelining(self, endpoint: Endpoint) -> bool:
        return False

    def tuned_login_problem(self, endpoint: Endpoint) -> str | None:
        return None

    def version_problems(self) -> list[str]:
        if release_of(self._target.version) >= (_OLDEST,):
            return []
        return [f"The server is {self._target.version}. Use {_OLDEST} or later."]

    def layout_problems(self, connection: Connection) -> list[str]:
        return [
            "prepare.layout_version is 2, whose watermark would need a trigger on every table of "
            "PostgreSQL, and so would slow its updates. Use layout 1."
        ]

    def privilege_problems(self, env: Environment, *, loads: bool) -> list[str]:
        return list(privilege_problems(self._target, env, loads=loads))

    def front_end_problems(self, connection: Connection, scenario: Scenario) -> list[str]:
        return []

    def session_problems(self, connection: Connection, *, writes: bool) -> Iterator[str]:
        if writes and self._target.dialect.is_read_only(connection):
            yield "target.session makes every transaction read-only. Leave that setting out."

    def behaviour_problems(self, env: Environment) -> list[str]:
        target = self._target
        with (
            probe_table(target, env.attempt) as table,
            target.connect() as reader,
            target.connect() as writer,
        ):
            return list(isolation_problems(reader, writer, table))

    def import_executor(self, scenario: Scenario) -> str:
        return scenario.prepare.import_executor or COPY

    def importer(self, env: Environment, threads: int) -> Importer:
        return CopyImporter(self._target, threads)

    def add_index(
        self, connection: Connection, table: Table, index: Index, console: Console
    ) -> None:
        with tolerating(Fault.EXISTS):
            query(connection, self._target.dialect.add_index_sql(table, index))

    def statistics(self) -> Statistics:
        return PostgresqlStatistics()

    def baseline(self, kind: BaselineKind, env: Environment) -> Baseline:
        if kind == TemplateBaseline.kind:
            return TemplateBaseline(env, self._target)
        return super().baseline(kind, env)

    def drop_baseline(self, env: Environment) -> list[str]:
        return TemplateBaseline(env, self._target).drop()

    def set_up_audit(self, connection: Connection) -> None:
        """Each statement is large and runs once, and several run side by side."""
        with tolerating(*OF_STATEMENTS):
            query(connection, "SET jit = off; SET max_parallel_workers_per_gather = 0")

    def variables(self, connection: Connection) -> dict[str, str]:
        """As a new session in the database finds them, since it and the role may have their own."""
        endpoint = contact.own(connection).endpoint
        with bare_connection(endpoint, self.catalog.has_database(connection)) as fresh:
            return dict(query(fresh, "SELECT name, current_setting(name) FROM pg_settings"))

    def global_variables(self) -> GlobalVariables:
        return PostgresqlGlobals()

    def statement_counter(self, topology: Topology) -> Callable[[], int | None]:
        lagging = [x for x in topology.of_replicas.one_for_each_server if x in topology.lagging]
        return statement_counter([*lagging, *topology.primaries.one_for_each_server])

    def annotated_plan(self, connection: Connection, plan: list[Row]) -> list[Row]:
        return with_table_sizes(connection, plan)

    def readers(self, session_names: Callable[[], Sequence[str]]) -> dict[Endpoint, Reader]:
        dialect, endpoints = self._target.dialect, self._target.topology.endpoints
        return {x: PostgresqlReader(dialect, x.database, session_names) for x in endpoints}

    def lock_waits(
        self, connection: Connection, at: Endpoint, sessions: list[int], longer_than_s: float
    ) -> dict[int, str]:
        return lock_waits(connection, at, sessions, longer_than_s)
