"""The database under test, as a stage sees it."""

import socket
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from itertools import count
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, finalize

from coordinator.analysis.table_schema import Schema
from coordinator.evidence.load import WorkerIdentity
from coordinator.evidence.window import Server
from coordinator.targets.engine import Engine
from shared.base.dialect import product_name
from shared.base.errors import Failure
from shared.base.host import is_this_machine
from shared.base.waiting import polls
from shared.db.connections import connect
from shared.db.dialects.dialect import Dialect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection
from shared.db.topology import Topology

Item = TypeVar("Item")
Result = TypeVar("Result")

KEEPALIVE_S = 15  # Three probes this far apart, unanswered, end a connection.
_AVOID_FOR_S = 60  # A front end that did not answer is tried last for this long.
_ROOM_PATIENCE_S = 10


class _Line:
    """What it takes to end a connection, since no other thread may touch one that is busy."""

    def __init__(self, connection: Connection, endpoint: Endpoint, session: int) -> None:
        self.endpoint, self.session = endpoint, session
        self.opened_s = monotonic()
        # A copy: the library closes its own descriptor on an error, and the number is reused.
        self.socket = socket.socket(fileno=socket.dup(connection.fileno()))
        finalize(connection, self.socket.close)
        if not endpoint.unix_socket:
            # An audit may rightly take hours, so only TCP can tell that the server's host is gone.
            if sys.platform == "darwin":
                idle = socket.TCP_KEEPALIVE
            else:
                idle = socket.TCP_KEEPIDLE
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            self.socket.setsockopt(socket.IPPROTO_TCP, idle, KEEPALIVE_S)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, KEEPALIVE_S)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3)


class Target:
    def __init__(
        self,
        topology: Topology,
        version: str,
        engine: Callable[["Target"], Engine],
        private: bool = False,
        interrupted: threading.Event | None = None,
        bulk: Topology | None = None,
    ) -> None:
        self.topology, self.version = topology, version
        self.private = private  # Whether the stage itself runs the server.
        self.bulk = bulk or topology  # For pressure and LOAD DATA.
        self.moved_writers: list[str] | None = None  # Set once a server's role has changed.
        self.kind, self.dialect = topology.kind, topology.dialect
        self.database = topology.endpoints[0].database
        self._interrupted = interrupted or threading.Event()
        self._opened: WeakKeyDictionary[Connection, _Line] = WeakKeyDictionary()
        self._avoided_until: dict[Endpoint, float] = {}
        self._lock = threading.Lock()
        self.engine = engine(self)

    @property
    def description(self) -> str:
        name = product_name(self.version)
        if self.private:
            return f"{name}, private, on this machine"
        own = self.topology.without_replicas.endpoints
        return f"{name} at {', '.join(each.address for each in own)}"

    def connect(self, front_end: int = 0, *, bulk: bool = False, **options: Any) -> Connection:
        """An autocommit connection, whose statement Ctrl-C will end. `front_end` wraps around."""
        endpoints = (self.bulk if bulk else self.topology).writers
        first = front_end % len(endpoints)
        return self._open(endpoints[first:] + endpoints[:first], options)

    def connect_to(self, endpoint: Endpoint, **options: Any) -> Connection:
        """No other address stands in for this one."""
        return self._open((endpoint,), options)

    def _open(self, in_turn: tuple[Endpoint, ...], options: dict[str, Any]) -> Connection:
        endpoint, connection = self._await_room(in_turn, options)
        with ExitStack() as on_failure:
            session = self.dialect.session_id(on_failure.enter_context(connection))
            on_failure.pop_all()
        with self._lock:
            for closed in [each for each in self._opened if not each.is_open]:
                self._opened.pop(closed).socket.close()
            if not self._interrupted.is_set():
                self._opened[connection] = _Line(connection, endpoint, session)
            elif threading.current_thread() is not threading.main_thread():
                connection.close()  # Only the main thread may go on, to tidy up.
                raise Failure("The stage was interrupted.")
        return connection

    def _await_room(
        self, in_turn: tuple[Endpoint, ...], options: dict[str, Any]
    ) -> tuple[Endpoint, Connection]:
        """A busy server goes on counting a connection for a while after we have closed it."""
        for _ in polls(_ROOM_PATIENCE_S, 0.05):
            try:
                return self._reach(in_turn, options)
            except DbError as error:
                if error.fault is not Fault.NO_ROOM or self._interrupted.is_set():
                    raise
                no_room = error
        raise no_room

    def _reach(
        self, in_turn: tuple[Endpoint, ...], options: dict[str, Any]
    ) -> tuple[Endpoint, Connection]:
        """Front ends share one database, so the next stands in for one that is down."""
        now_s = monotonic()
        *others, last = sorted(in_turn, key=lambda each: self._avoided_until.get(each, 0) > now_s)
        for endpoint in others:
            try:
                return endpoint, connect(endpoint, **options)
            except DbError as error:
                if error.fault is not Fault.NO_ANSWER:
                    raise
                self._avoided_until[endpoint] = monotonic() + _AVOID_FOR_S
        return last, connect(last, **options)

    def sessions_older_than(self, age_s: float) -> dict[Endpoint, list[int]]:
        """The ids of the open connections, by address."""
        sessions: dict[Endpoint, list[int]] = {}
        with self._lock:
            for connection, line in self._opened.items():
                if connection.is_open and monotonic() - line.opened_s >= age_s:
                    sessions.setdefault(line.endpoint, []).append(line.session)
        return sessions

    def variables(self) -> dict[str, str]:
        wanted = self.engine.recorded_variables
        return {name: value for name, value in self.all_variables().items() if name in wanted}

    def all_variables(self) -> dict[str, str]:
        """Some may hold passwords."""
        with self.connect(select_database=False) as connection:
            return self.engine.variables(connection)

    def schema(self) -> Schema:
        with self.connect(select_database=False) as connection:
            return self.engine.catalog.schema(connection)

    def runs_here(self) -> bool:
        """By the server's own word, since a port of this machine may be a tunnel."""
        return self.private or self.variables().get("hostname") == socket.gethostname()

    def move_writes(self, writers: list[str]) -> None:
        """While there are none, the last primaries are still the ones to try."""
        self.moved_writers = writers
        if writers:
            self.topology, self.bulk = (x.with_writers(writers) for x in (self.topology, self.bulk))

    def server(self, workers: Iterable[WorkerIdentity]) -> Server:
        variables, hosts = self.variables(), {worker.host for worker in workers}
        is_here = any(x.unix_socket or is_this_machine(x.host) for x in self.topology.writers)
        return Server(
            self.version,
            self.description,
            kind=self.kind,
            private=self.private,
            variables=variables,
            shares_driver_host=variables.get("hostname") in hosts
            or (is_here and socket.gethostname() in hosts),
        )

    def parallel(
        self,
        work: Callable[[Connection, Item], Result],
        items: Iterable[Item],
        threads: int,
        on_done: Callable[[Item, Result], None] | None = None,
        *,
        reconnect: bool = False,
        **options: Any,
    ) -> list[Result]:
        """Do `work` for each item, and return the results in order.

        Connections serve item after item, unless told to `reconnect`. `on_done` runs in
        the caller's thread. The first error ends the statements still running.
        """
        running: set[Connection] = set()
        stopping, opened = threading.Event(), count()
        idle: list[Connection] = []

        def do(item: Item) -> Result:
            with ExitStack() as closing:
                try:
                    connection = idle.pop()
                except IndexError:
                    connection = self.connect(next(opened), **options)
                running.add(closing.enter_context(connection))
                closing.callback(running.discard, connection)
                if stopping.is_set():
                    raise Failure("Other work of this step failed.")
                result = work(connection, item)
                if not reconnect:
                    closing.pop_all()
                    running.discard(connection)
                    idle.append(connection)
                return result

        def close_idle() -> None:
            for connection in idle:
                connection.close()

        with ExitStack() as stack:
            stack.callback(close_idle)
            pool = stack.enter_context(ThreadPoolExecutor(threads, "sql"))
            try:
                futures = {pool.submit(do, item): item for item in items}
                for future in as_completed(futures):
                    result = future.result()
                    if on_done:
                        on_done(futures[future], result)
            except BaseException:
                stopping.set()
                pool.shutdown(wait=False, cancel_futures=True)
                self.end_statements(running.copy())
                raise
        return [future.result() for future in futures]

    def end_statements(self, only: set[Connection] | None = None) -> None:
        """Cut open connections, and have the server stop what it was doing for them."""
        with self._lock:
            doomed: dict[Endpoint, list[int]] = {}
            for connection, line in list(self._opened.items()):
                if connection.is_open and (only is None or connection in only):
                    del self._opened[connection]
                    with suppress(OSError), line.socket:  # The server has hung up already.
                        line.socket.shutdown(socket.SHUT_RDWR)
                        doomed.setdefault(line.endpoint, []).append(line.session)
            for endpoint, sessions in doomed.items():
                _kill(self.dialect, endpoint, sessions)


def _kill(dialect: Dialect, endpoint: Endpoint, sessions: list[int]) -> None:
    with (
        suppress(DbError),
        connect(endpoint, select_database=False, connect_timeout=2, read_timeout=2) as connection,
    ):
        for session in sessions:
            with suppress(DbError):
                dialect.end_session(connection, session)
