"""What an observer reads at one address, and how it asks. Each engine has its own Reader."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, ClassVar

from attrs import Factory, define

from coordinator.evidence.observation import Blocker, ClusterNode, OtherStatement, Unreadable
from coordinator.targets.host_source import HostSource
from coordinator.targets.process_list import LONG_S, Process, Running
from shared.db.dialects.dialect import Dialect
from shared.db.endpoint import Endpoint
from shared.db.errors import PASSING, DbError, Fault
from shared.db.queries import Connection, Row, query_named
from shared.db.session_tags import NAMES_IN_A_QUERY, holders_of
from shared.workload.statements import OBSERVER, marked

POOL_PAGES = "buffer_pool_pages"


@define
class Reading:
    """By the names of ServerFigures."""

    counters: dict[str, int] = Factory(dict)  # Since the server started.
    gauges: dict[str, float] = Factory(dict)
    longest_statement: str | None = None
    long_statements: list[str] = Factory(list)
    blocker: Blocker | None = None
    others: list[OtherStatement] = Factory(list)
    wait_events: dict[str, int] = Factory(dict)

    def add_sessions(self, running: Running, row_lock_waits: int | None) -> None:
        self.longest_statement, self.others = running.longest, running.others
        self.long_statements = running.long
        self.gauges |= {
            "own_running": running.own,
            "other_running": len(running.others),
            "longest_statement_s": running.longest_s,
        }
        if row_lock_waits is not None:
            self.gauges["lock_waiting"] = row_lock_waits + running.table_lock_waits

    @property
    def is_blocked(self) -> bool:
        if self.blocker and self.blocker.other_client:
            return True
        is_long = self.gauges.get("longest_statement_s", 0) >= LONG_S
        return is_long and bool(self.blocker or self.gauges.get("lock_waiting"))


class Reader(ABC):
    every_s: ClassVar[int] = 1

    def __init__(
        self, dialect: Dialect, database: str, session_names: Callable[[], Sequence[str]]
    ) -> None:
        self.selects = 0  # Those of its statements that the server counts as tipoc's would be.
        self.unreadable: dict[str, Unreadable] = {}
        self.nodes: list[ClusterNode] = []
        self._dialect, self._database, self._session_names = dialect, database, session_names
        self._own: set[int] = set()

    def connected(self, connection: Connection) -> None:
        self._connection, self._own = connection, set()
        self._ignores_case = self._dialect.ignores_case(connection)

    @abstractmethod
    def read(self) -> Reading:
        """Raises DbError if the connection is of no more use."""

    def pid_file(self) -> Path | None:
        """The server's, if it says that it runs on a machine of this one's name."""
        return None

    def process_id(self) -> int | None:
        """Of any of the server's processes, if it runs here. Raises OSError or ValueError."""
        pid_file = self.pid_file()
        return int(pid_file.read_text().partition("\n")[0]) if pid_file else None

    def host_source(self, endpoint: Endpoint) -> HostSource | None:
        """For a server that reports the load of its own machines."""
        return None

    def _ask(
        self, what: str, sql: str, grant: str | None = None, args: Sequence[Any] | None = None
    ) -> list[Row] | None:
        """What a server has once refused is not asked for again."""
        if what in self.unreadable:
            return None
        try:
            rows = query_named(self._connection, marked(OBSERVER, sql), args)
        except DbError as error:
            if error.is_of_connection or error.fault in {Fault.UNAVAILABLE, *PASSING}:
                raise
            self.unreadable[what] = Unreadable(
                what, error.text, grant if error.fault is Fault.DENIED else None
            )
            return None
        self.selects += sql.lstrip().startswith("SELECT")
        return rows

    def _processes(self, rows: Sequence[Row]) -> list[Process]:
        """With our database spelled as target.url does, which the server's list may not."""

        def respelled(process: Process) -> Process:
            is_ours = (process.database or "").lower() == self._database.lower()
            return process._replace(database=self._database) if is_ours else process

        processes = map(Process.of, values_of(rows))
        return list(map(respelled, processes) if self._ignores_case else processes)

    def _own_sessions(self, asked: Collection[int]) -> Collection[int]:
        if not self._own.issuperset(asked):
            names = self._session_names()
            self._own = set(holders_of(self._connection, self._dialect, names) or ())
            self.selects += -(-len(names) // NAMES_IN_A_QUERY)
        return self._own


def values_of(rows: Sequence[Row] | None) -> list[list[Any]]:
    return [list(row.values()) for row in rows or ()]
