"""Says what the coordinator's own statements wait for, and ends a wait for a silent server."""

import threading
from collections.abc import Callable
from time import monotonic

from coordinator.attempt.console import SILENT_WAIT_S
from coordinator.targets.target import Target
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection

SILENCE_LIMIT_S = 300.0
_LOOK_EVERY_S = 1.0
_ANSWER_WITHIN_S = 5


class WaitWatcher:
    """It asks the server only while a connection of the target's has been open for a while."""

    def __init__(self, target: Target, say: Callable[[str], None]) -> None:
        self._target, self._say = target, say
        self._told: set[tuple[Endpoint, int]] = set()
        self._silent_since_s: dict[Endpoint, float] = {}
        self._closing = threading.Event()

    def __enter__(self) -> None:
        threading.Thread(target=self._watch, name="waits", daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()

    def _watch(self) -> None:
        patience = {"connect_timeout": _ANSWER_WITHIN_S, "read_timeout": _ANSWER_WITHIN_S}
        while not self._closing.wait(_LOOK_EVERY_S):
            lasting = self._target.sessions_older_than(SILENT_WAIT_S)
            for endpoint in self._silent_since_s.keys() - lasting.keys():
                del self._silent_since_s[endpoint]
            for endpoint, sessions in lasting.items():
                try:
                    with connect(endpoint, select_database=False, **patience) as connection:
                        self._look(connection, endpoint, sessions)
                except DbError as error:
                    if error.fault is Fault.NO_ANSWER:
                        self._note_silence(endpoint)
                        continue
                self._silent_since_s.pop(endpoint, None)

    def _note_silence(self, endpoint: Endpoint) -> None:
        if self._closing.is_set():
            return
        if endpoint not in self._silent_since_s:
            self._silent_since_s[endpoint] = monotonic()
            self._say(
                f"Waiting for {endpoint.address}, which does not answer, "
                f"for up to {SILENCE_LIMIT_S:g} s."
            )
        elif monotonic() - self._silent_since_s[endpoint] >= SILENCE_LIMIT_S:
            self._say(f"{endpoint.address} still does not answer, so its statements are given up.")
            self._target.end_statements()

    def _look(self, connection: Connection, endpoint: Endpoint, sessions: list[int]) -> None:
        if untold := [each for each in sessions if (endpoint, each) not in self._told]:
            waits = self._target.engine.lock_waits(connection, endpoint, untold, SILENT_WAIT_S)
            for session, text in waits.items():
                self._told.add((endpoint, session))
                self._say(text)
