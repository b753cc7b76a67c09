"""CURVE keys for a TCP listener and its clients, derived from the one secret that they share."""

import hashlib
import os
from enum import Enum

import zmq
from attrs import field, frozen
from zmq.utils import z85

from shared.base.errors import Refusal
from shared.base.redaction import remember

SHORTEST_KEY = 16
STRETCH_ROUNDS = 100_000  # A recorded handshake lets anyone test guesses, so make each one slow.


class ListenerKind(Enum):
    """A kind of listener, and the variable that holds its secret."""

    FLEET = "TIPOC_FLEET_KEY"
    MONITOR = "TIPOC_MONITOR_KEY"


@frozen
class Keys:
    server_secret: bytes = field(repr=False)
    client_secret: bytes = field(repr=False)

    @classmethod
    def for_listener(cls, listener_kind: ListenerKind) -> "Keys":
        secret = os.fsencode(read_secret(listener_kind))
        stretched = hashlib.pbkdf2_hmac(
            "sha512", secret, listener_kind.value.encode(), STRETCH_ROUNDS
        )
        return cls(z85.encode(stretched[:32]), z85.encode(stretched[32:]))

    @property
    def client_public(self) -> bytes:
        return zmq.curve_public(self.client_secret)

    def secure_server(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_secretkey = self.server_secret
        socket.curve_server = True

    def secure_client(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_secretkey = self.client_secret
        socket.curve_publickey = self.client_public
        socket.curve_serverkey = zmq.curve_public(self.server_secret)


def given_secret(listener_kind: ListenerKind) -> str:
    # A key that came from a file often ends in a newline on one side only.
    return os.environ.get(listener_kind.value, "").strip()


def read_secret(listener_kind: ListenerKind) -> str:
    secret = given_secret(listener_kind)
    if not secret:
        raise Refusal(
            f"{listener_kind.value} is not set, and a tcp:// address needs it. Set it to the "
            "same secret on both sides, such as the output of `openssl rand -hex 32`."
        )
    if len(secret) < SHORTEST_KEY:
        raise Refusal(
            f"{listener_kind.value} has fewer than {SHORTEST_KEY} characters, so it could be "
            "guessed. Set it on both sides to the output of `openssl rand -hex 32`."
        )
    remember(secret)
    return secret
