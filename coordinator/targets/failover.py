"""Follows which of several servers accepts writes. The coordinator alone decides that."""

import threading
from collections.abc import Callable

from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection
from shared.db.topology import Role, Topology

LOOK_EVERY_S = 0.2
_PATIENCE_S = 2


class PrimaryWatcher:
    """Writes move only when no primary takes them, and only to a server that was a standby.

    An old primary that comes up writable after a crash lacks all that was written since.
    `is_fit` says whether a promoted standby holds the right tables, and is asked until it does.
    """

    def __init__(
        self,
        topology: Topology,
        on_change: Callable[[list[str]], None],
        is_fit: Callable[[Endpoint, Connection], bool],
    ) -> None:
        self._topology, self._on_change, self._is_fit = topology, on_change, is_fit
        self._primaries = self.writers = [each.address for each in topology.writers]
        # None for a server that does not answer.
        self._read_only: dict[str, bool | None] = {
            each.endpoint.address: each.role is Role.STANDBY for each in topology.addresses
        }
        self._standbys = {each.address for each in topology.standbys}
        self._lock, self._closing = threading.Lock(), threading.Event()

    def __enter__(self) -> None:
        for endpoint in self._topology.endpoints:
            threading.Thread(target=self._watch, args=[endpoint], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()

    def observe(self, address: str, read_only: bool | None) -> None:
        with self._lock:
            self._read_only[address] = read_only
            if read_only:
                self._standbys.add(address)
            if all(self._read_only[each] is not False for each in self._primaries):
                self._primaries = self._promoted() or self._primaries
            self._standbys -= {each for each in self._primaries if self._read_only[each] is False}
            writers = [each for each in self._primaries if not self._read_only[each]]
            if writers != self.writers:
                self.writers = writers
                self._on_change(writers)

    def _promoted(self) -> list[str]:
        for endpoints in self._topology.by_server().values():
            addresses = [each.address for each in endpoints]
            if any(self._read_only[x] is False and x in self._standbys for x in addresses):
                return addresses
        return []

    def _watch(self, endpoint: Endpoint) -> None:
        patience = {"connect_timeout": _PATIENCE_S, "read_timeout": _PATIENCE_S}
        while not self._closing.wait(LOOK_EVERY_S):
            try:
                with connect(endpoint, select_database=False, **patience) as connection:
                    while not self._closing.wait(LOOK_EVERY_S):
                        read_only = self._topology.dialect.is_read_only(connection)
                        if not read_only and endpoint.address in self._standbys:
                            read_only = not self._is_fit(endpoint, connection)
                        self.observe(endpoint.address, read_only)
            except DbError:
                self.observe(endpoint.address, None)
