"""What the coordinator asks of a server's engine. A default suits a server without the feature."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol

from coordinator.analysis.table_schema import Schema
from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment, FindingLog
from coordinator.evidence.load import BalanceWait
from coordinator.evidence.observation import Cluster
from coordinator.evidence.window import Presplit
from coordinator.scenario.model import BaselineKind, Scenario
from coordinator.targets.global_variables import GlobalVariables
from coordinator.targets.loading import Baseline, Importer, Statistics
from coordinator.targets.plan_cache import PlanCache
from coordinator.targets.reader import Reader
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection, Row
from shared.db.topology import Address, Topology
from shared.world.schema import Index, Table
from shared.world.trade_stripes import TradeStripes


class Catalog(Protocol):
    """One database and its tables. The connections need not have selected it."""

    def comments(self, connection: Connection) -> dict[str, str | None]:
        """The comment of each table and view, in the order of their names."""

    def set_comment(self, connection: Connection, table: str, comment: str) -> None: ...

    def has_column(self, connection: Connection, table: str, column: str) -> bool: ...

    def indexes(self, connection: Connection, table: str) -> dict[str, tuple[str, ...]]:
        """The columns of each index, by its name."""

    def definitions(self, connection: Connection) -> dict[str, str]:
        """CREATE TABLE for each of tipoc's tables that exists."""

    def schema(self, connection: Connection) -> Schema: ...

    def without_transactions(self, connection: Connection) -> dict[str, str]:
        """The storage engine of each table that has no transactions."""

    def references(self, connection: Connection) -> list[tuple[str, str]]:
        """For each foreign key within the database, its table and the one that it refers to."""

    def release(self, connection: Connection, tables: Collection[str]) -> None:
        """End what would keep these tables from being dropped, such as an import."""
        return

    def drop_table(self, connection: Connection, table: str) -> None: ...

    def has_database(self, connection: Connection) -> bool: ...

    def drop_database(self, connection: Connection) -> str | None:
        """It holds no table. Returns why it stays, unless it was proved to hold nothing else."""


class Engine(Protocol):
    """Each method named for problems returns a sentence for each, with its cure."""

    catalog: Catalog
    recorded_variables: Collection[str]  # Those that bear on a result.
    explain_sql: str = "EXPLAIN"
    no_count_reason: str | None = None  # Why it may have no count of statements.

    # Addresses and their limits.

    def require_running(self) -> None:
        """Raises Failure once a server that the stage started has died."""
        return

    def instances(self, topology: Topology) -> Sequence[Endpoint]:
        """An address for each process that takes writes. Each has limits of its own."""
        return topology.primaries.one_for_each_server

    def is_one_server(self, first: Address, second: Address) -> bool:
        return first.server == second.server

    def shares_a_writers_limits(self, topology: Topology, replica: Endpoint) -> bool:
        return replica not in topology.lagging

    def connection_limits(self, connection: Connection, user: str) -> dict[str, tuple[int, int]]:
        """By the name of each setting: how many connections it allows, and how many are held."""

    def prepared_limit(self, connection: Connection) -> int:
        """How many statements all sessions may prepare. Negative if there is no limit."""
        return -1

    def has_no_source(self, connection: Connection) -> bool:
        """Whether a standby replicates from nowhere. False unless the account may know."""

    def source_problems(self, primary: Connection) -> list[str]:
        """Why no replica can come to hold the whole world."""
        return []

    def replicates_only_rows(self, replica: Connection) -> bool:
        """Whether new tables, and so a restore, never reach it."""
        return False

    def refuses_pipelining(self, endpoint: Endpoint) -> bool: ...

    def tuned_login_problem(self, endpoint: Endpoint) -> str | None:
        """Why the tuned transport can't log in with TLS where the plain one can."""

    # Preflight. None of it leaves anything behind.

    def version_problems(self) -> list[str]: ...

    def layout_problems(self, connection: Connection) -> list[str]:
        """What keeps the server from holding layout 2."""

    def privilege_problems(self, env: Environment, *, loads: bool) -> list[str]: ...

    def front_end_problems(self, connection: Connection, scenario: Scenario) -> list[str]:
        """What keeps this address from carrying the import."""

    def session_problems(self, connection: Connection, *, writes: bool) -> Iterable[str]:
        """What makes this session unfit for pressure, now that it has the user's variables."""

    def method_problems(self, env: Environment) -> list[str]:
        """What would stop the import or the baseline that the scenario chose."""

    def behaviour_problems(self, env: Environment) -> list[str]:
        """Where the server does not do as it says. The database exists by now."""
        return []

    @staticmethod
    def size_problems(scenario: Scenario, table_bytes: Mapping[str, int]) -> list[str]:
        """Tables with more CSV than the import takes. No server is asked."""
        return []

    def key_problems(self, scenario: Scenario) -> list[str]:
        """Where the import would send the store's keys in clear."""
        return []

    def presplit_problems(self, scenario: Scenario) -> list[str]: ...

    def index_sort_warnings(self, rows: Mapping[str, int]) -> list[str]:
        return []

    # Loading and restoring.

    def import_executor(self, scenario: Scenario) -> str: ...

    def importer(self, env: Environment, threads: int) -> Importer: ...

    def add_index(
        self, connection: Connection, table: Table, index: Index, console: Console
    ) -> None:
        """It is no error if an index of that name exists."""

    def statistics(self) -> Statistics: ...

    def baseline(self, kind: BaselineKind, env: Environment) -> Baseline:
        """Any kind but a reload, which is the same on every server."""

    def drop_baseline(self, env: Environment) -> list[str]:
        """Drop the copies that the server itself keeps for this attempt, and return their names."""
        return []

    def warm(self, tables: list[str], threads: int, *, is_cold: bool) -> list[str] | None:
        """Bring a private server's cache to one state. Returns those of the tables that fit."""
        return None

    def await_column_store(self, env: Environment, after_load: Sequence[str]) -> None:
        """Wait until the replicas that the schema has in a column store hold all of the rows."""
        return

    def trading_variables(self) -> Mapping[str, str]:
        """What keeps the trading's sessions off a column store, if the tables now have one."""
        return {}

    def await_balance(self, env: Environment) -> BalanceWait | None:
        """Wait until a cluster has spread the restored rows. It never fails the stage."""
        return None

    def split_regions(
        self, stripes: TradeStripes, console: Console, findings: FindingLog
    ) -> Presplit | None:
        return None

    # Auditing and observing.

    def set_up_audit(self, connection: Connection) -> None:
        return

    def trades_in_an_audit_range(self) -> int | None:
        """None unless the server is faster with fewer than usual."""
        return None

    def variables(self, connection: Connection) -> dict[str, str]:
        """All of the server's settings. Some may hold passwords."""

    def global_variables(self) -> GlobalVariables:
        """How `target.global` changes them."""

    def statement_counter(self, topology: Topology) -> Callable[[], int | None]:
        """It counts SELECT, INSERT, UPDATE and DELETE at all front ends; None if one won't say.

        Only a difference means anything, and a negative one means that the count was reset.
        """

    def annotated_plan(self, connection: Connection, plan: list[Row]) -> list[Row]:
        """EXPLAIN's rows, with any further columns that it takes to judge them."""
        return plan

    def plan_cache(self) -> PlanCache:
        return PlanCache()

    def readers(self, session_names: Callable[[], Sequence[str]]) -> dict[Endpoint, Reader]:
        """One for each address that is to be observed."""

    def cluster(self, scenario: Scenario, findings: FindingLog) -> Cluster | None:
        """It warns of settings that would hold the cluster back."""
        return None

    def cluster_during(self, cluster: Cluster, unix_start_s: float, seconds: float) -> Cluster:
        """With links to the server's own pages on those seconds."""
        return cluster

    def lock_waits(
        self, connection: Connection, at: Endpoint, sessions: list[int], longer_than_s: float
    ) -> dict[int, str]:
        """For each of these sessions that waits for a lock, a sentence on who may hold it."""
