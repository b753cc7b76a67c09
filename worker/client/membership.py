"""A worker's place in a fleet: joining, and renewing from a thread that no work can hold up."""

import math
import os
import secrets
import socket
import threading
from collections import deque
from collections.abc import Callable
from time import process_time

import psutil
from attrs import evolve

from shared.base.build import build_id
from shared.base.clock import monotonic
from shared.base.host import usable_cores
from shared.protocol.caller import Caller
from shared.protocol.keys import ListenerKind
from shared.protocol.messages import Dismissed, Hello, Rejected, Renew, Renewed, Reply, Welcome
from shared.protocol.wire import WrongVersion
from worker.client.stop_request import StopRequest

CLOCK_SAMPLES = 16
ASK_AGAIN_AFTER_S = 1.0
WRONG_KEY = (
    f"The coordinator turns this worker away. Check that {ListenerKind.FLEET.value} is the same "
    "on both sides, and that the port is fleet.listen's."
)


class Membership:
    """One spell in a fleet. Once it has lapsed it never revives: the worker joins afresh."""

    def __init__(self, caller: Caller, key: str, welcome: Welcome, asked_s: float) -> None:
        self.key = key
        self.welcome = welcome
        # Timed from the asking, so it ends here before it ends at the coordinator.
        self.valid_until_s = asked_s + welcome.ttl_s
        self.clock_offset_s: float | None = None  # The coordinator's monotonic time, less ours.
        self.worked_s = monotonic()  # The work sets this whenever it moves.
        self.on_renewal: Callable[[], None] = lambda: None
        self.fault: Exception | None = None  # Of the renewing thread, for the work to raise.
        self._caller = caller
        self._samples: deque[tuple[float, float]] = deque(maxlen=CLOCK_SAMPLES)
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._renew, daemon=True)
        self._thread.start()

    @property
    def is_valid(self) -> bool:
        return not self._ended.is_set() and monotonic() < self.valid_until_s

    def end(self) -> None:
        self._ended.set()
        self.valid_until_s = -math.inf
        self.on_renewal()

    def close(self) -> None:
        self.end()
        self._thread.join()

    def _renew(self) -> None:
        try:
            self._keep_renewing()
        except Exception as fault:
            self.fault = fault
        self.end()

    def _keep_renewing(self) -> None:
        every_s = min(1.0, self.welcome.ttl_s / 5)
        process = psutil.Process()
        while self.is_valid:
            asked_s = monotonic()
            renew = Renew(
                self.key, asked_s - self.worked_s, process_time(), process.memory_info()[0]
            )
            reply = self._await_reply(renew, asked_s + 2 * every_s)
            if isinstance(reply, Dismissed):
                break
            if isinstance(reply, Renewed) and self.is_valid:
                self.valid_until_s = asked_s + self.welcome.ttl_s
                self._set_clock(asked_s, reply.coordinator_s, monotonic())
                self.on_renewal()
                self._ended.wait(every_s)

    def _await_reply(self, renew: Renew, until_s: float) -> Reply | None:
        sent = False
        while self.is_valid and monotonic() < until_s:
            try:
                sent = sent or self._caller.send(renew, 0.1)
                reply: Reply | None = self._caller.receive(0.1) if sent else None
            except WrongVersion:
                return Dismissed()
            if reply:
                return reply
        return None

    def _set_clock(self, asked_s: float, coordinator_s: float, answered_s: float) -> None:
        # The quickest exchange leaves the least room for error.
        self._samples.append((answered_s - asked_s, coordinator_s - (asked_s + answered_s) / 2))
        self.clock_offset_s = min(self._samples)[1]


def join(
    caller: Caller,
    replaces: str | None,
    former_process: tuple[int, int] | None,
    stop: StopRequest,
    turned_away: Callable[[str], None],
) -> Membership | None:
    """Wait for a coordinator to take this process in. None if told to stop first."""
    host = socket.gethostname()
    hello = Hello(
        secrets.token_hex(8),
        host,
        os.getpid(),
        build_id(),
        replaces,
        usable_cores(),
        former_process,
    )
    told = ""
    while not stop.is_set():
        asked_s = monotonic()
        try:
            reply = caller.receive(2) if caller.send(hello, 0.2) else None
        except WrongVersion as error:
            reply = Rejected(f"The coordinator speaks {error}. Install the same tipoc on both.")
        problem = WRONG_KEY if caller.key_seems_wrong() else ""
        match reply:
            case Welcome():
                return Membership(caller, hello.key, reply, asked_s)
            case Rejected(reason):
                problem = reason
            case Dismissed():
                hello = evolve(hello, key=secrets.token_hex(8))
                stop.wait(0.2)
        if problem and problem != told:
            turned_away(told := problem)
        if isinstance(reply, Rejected):
            stop.wait(ASK_AGAIN_AFTER_S)
    return None
