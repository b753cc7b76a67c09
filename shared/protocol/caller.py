"""The asking end of a connection to the coordinator, for workers and monitors."""

import math
import re
import socket
from contextlib import suppress
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

import zmq
from zmq.utils.monitor import recv_monitor_message

from shared.base.errors import Refusal
from shared.protocol import wire
from shared.protocol.keys import Keys

REDIAL_AFTER_S = 4.0
_ADDRESS = re.compile(r"[\w.%:\[\]-]+:\d+")
_HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
)


def tcp_address(text: str, option: str) -> str:
    """`text` as ZeroMQ takes it. The scheme may be left out."""
    typed = text.strip().rstrip("/")
    try:
        parts = urlsplit(typed if "://" in typed else f"tcp://{typed}")
        if (
            parts.scheme == "tcp"
            and parts.port
            and not parts.path
            and _ADDRESS.fullmatch(parts.netloc)
        ):
            return f"tcp://{parts.netloc}"
    except ValueError:
        pass
    raise Refusal(f"{option} is no address. Write it as tcp://HOST:PORT.")


class Caller:
    """One request at a time. A reply to an earlier one is dropped."""

    def __init__(self, address: str, keys: Keys | None, expected: Any) -> None:
        self._address = address
        self._expected = expected
        self._unconnected_since_s: float | None = None
        self._serial = 0
        self._failed_handshakes = 0
        context: zmq.Context[zmq.SyncSocket] = zmq.Context.instance()
        self._socket = context.socket(zmq.DEALER)
        self._socket.linger = 0
        self._socket.immediate = True  # Stale requests must not pile up for a later coordinator.
        self._socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        self._socket.ipv6 = _needs_ipv6(address)
        if address.startswith("ipc://"):
            self._socket.reconnect_ivl = 10  # A run starts its workers before it listens.
        else:
            self._socket.reconnect_ivl_max = 1000
        if keys:
            keys.secure_client(self._socket)
            # After a partition, dial again rather than wait for TCP's own long back-off.
            self._socket.heartbeat_ivl = 1000
            self._socket.heartbeat_timeout = 5000
            self._socket.connect_timeout = 2000
        watched = _HANDSHAKE_FAILED | zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._handshakes = self._socket.get_monitor_socket(watched)
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self.close()
            raise Refusal(f"Cannot dial {address}: {error.strerror}. Check it.") from error

    def send(self, message: object, timeout_s: float = 0) -> bool:
        """Sends the request, and returns False if no connection came up in time."""
        if not self._socket.poll(math.ceil(timeout_s * 1000), zmq.POLLOUT):
            self._redial_if_due(may_block=timeout_s > 0)
            return False
        self._unconnected_since_s = None
        self._serial += 1
        try:
            self._socket.send(wire.encode(self._serial, message), zmq.DONTWAIT)
        except zmq.Again:
            return False
        return True

    def receive(self, timeout_s: float = 0) -> Any | None:
        """The reply to the last request, or None. Raises WrongVersion at another release's."""
        deadline_s = monotonic() + timeout_s
        while self._socket.poll(max(0, math.ceil((deadline_s - monotonic()) * 1000))):
            try:
                serial, message = wire.decode(self._socket.recv(), self._expected)
            except wire.WrongVersion:
                raise
            except wire.Junk:
                continue
            if serial == self._serial:
                return message
        return None

    def ask(self, message: object, timeout_s: float) -> Any | None:
        return self.receive(timeout_s) if self.send(message, timeout_s) else None

    def key_seems_wrong(self) -> bool:
        """A listener turns a wrong key away in silence: all that shows is failing handshakes."""
        while self._handshakes.poll(0):
            failed = recv_monitor_message(self._handshakes)["event"] & _HANDSHAKE_FAILED
            self._failed_handshakes = self._failed_handshakes + 1 if failed else 0
        return self._failed_handshakes >= 2

    def close(self) -> None:
        self._socket.disable_monitor()
        self._handshakes.close(linger=0)
        self._socket.close()

    def _redial_if_due(self, may_block: bool) -> None:
        """ZeroMQ redials by itself, but gives up for good after an answer in another protocol."""
        now_s = monotonic()
        if self._unconnected_since_s is None:
            self._unconnected_since_s = now_s
        elif now_s - self._unconnected_since_s > REDIAL_AFTER_S:
            self._unconnected_since_s = now_s
            if may_block:  # The name may have had no address until now.
                self._socket.ipv6 = _needs_ipv6(self._address)
            with suppress(zmq.ZMQError):  # It may have forgotten the address already.
                self._socket.disconnect(self._address)
            self._socket.connect(self._address)


def _needs_ipv6(address: str) -> bool:
    """Whether the host lacks IPv4. ZeroMQ tries one family, and a listener is seldom on IPv6."""
    if "[" in address or not address.startswith("tcp://"):
        return "[" in address
    try:
        found = socket.getaddrinfo(urlsplit(address).hostname, None)
    except (OSError, UnicodeError):
        return False
    return all(family != socket.AF_INET for family, *_ in found)
