"""The coordinator's listening sockets. One on TCP admits only the holders of its key."""

import hmac
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import zmq
from attrs import frozen

from shared.base.errors import Refusal
from shared.protocol import wire
from shared.protocol.keys import Keys, ListenerKind
from shared.protocol.messages import Rejected

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator

MAX_WATCH_BYTES = 1024
_BURST = 2000  # Messages read from one socket before the others have their turn.


@frozen
class _Listener:
    listener_kind: ListenerKind
    expected: Any
    answer: Callable[[Any], object]


class Listeners:
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter(junk=0, wrong_version=0, oversize=0)
        self._context = zmq.Context()
        self._poller = zmq.Poller()
        self._listeners: dict[zmq.Socket[bytes], _Listener] = {}
        self._admitted: dict[str, bytes] = {}
        self._authenticator: ThreadAuthenticator | None = None

    def listen(
        self, address: str, listener_kind: ListenerKind, expected: Any, answer: Callable[..., Any]
    ) -> None:
        socket = self._context.socket(zmq.ROUTER)
        self._listeners[socket] = _Listener(listener_kind, expected, answer)
        socket.linger = 200
        socket.backlog = 1024
        socket.ipv6 = "[" in address
        # The library cuts a sender off unseen, so its limit stands above the one that is counted.
        socket.maxmsgsize = 4 * _limit(listener_kind)
        socket.rcvhwm = socket.sndhwm = 8  # A peer that stops reading loses replies, not our time.
        if address.startswith("tcp://"):
            self._secure(socket, listener_kind)
        try:
            socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            raise Refusal(
                f"Cannot listen on {address}: {error.strerror}. "
                "Choose a free port on one of this machine's own addresses."
            ) from error
        self._poller.register(socket, zmq.POLLIN)

    def wait(self, timeout_s: float) -> list[zmq.Socket[bytes]]:
        return [socket for socket, _ in self._poller.poll(int(timeout_s * 1000))]

    def answer(self, socket: zmq.Socket[bytes], before_reply: Callable[[], None]) -> None:
        listener = self._listeners[socket]
        for _ in range(_BURST):
            try:
                peer, *frames = socket.recv_multipart(zmq.DONTWAIT)
            except zmq.Again:
                break
            if reply := self._reply(listener, frames):
                before_reply()
                socket.send(peer, zmq.SNDMORE)
                socket.send(reply)

    def close(self) -> None:
        for socket in self._listeners:
            socket.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question: may this public key enter by this door?"""
        return hmac.compare_digest(self._admitted.get(domain, b""), key)

    def _reply(self, listener: _Listener, frames: list[bytes]) -> bytes | None:
        if sum(map(len, frames)) > _limit(listener.listener_kind):
            self.dropped["oversize"] += 1
            return None
        try:
            serial, message = wire.decode(b"".join(frames), listener.expected)
        except wire.WrongVersion as error:
            self.dropped["wrong_version"] += 1
            return wire.encode(0, Rejected(f"The message has {error}."))
        except wire.Junk:
            self.dropped["junk"] += 1
            return None
        return wire.encode(serial, listener.answer(message))

    def _secure(self, socket: zmq.Socket[bytes], listener_kind: ListenerKind) -> None:
        from zmq.auth.thread import ThreadAuthenticator  # Slow to import.

        keys = Keys.for_listener(listener_kind)
        if self._authenticator is None:
            # Without one, CURVE encrypts but lets any client key in.
            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
        self._admitted[listener_kind.name] = keys.client_public
        self._authenticator.configure_curve_callback(listener_kind.name, self)
        socket.zap_domain = listener_kind.name.encode()
        keys.secure_server(socket)


def _limit(listener_kind: ListenerKind) -> int:
    return wire.MAX_MESSAGE_BYTES if listener_kind is ListenerKind.FLEET else MAX_WATCH_BYTES


def monitor_socket(runtime: Path) -> str:
    return f"ipc://{runtime}/monitor"


def steering_socket(runtime: Path) -> str:
    """This socket is never on TCP: only the owner of the runtime folder can reach it."""
    return f"ipc://{runtime}/steer"
