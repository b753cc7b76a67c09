"""Ports for the tests' servers, which stay free however many tests run at once."""

import socket
from contextlib import suppress
from itertools import cycle, islice

# Below those that the kernel hands out, so that no connection takes one while its server is down.
_FIRST, _END, _BLOCK = 20_000, 32_750, 250
_reservation = socket.socket(type=socket.SOCK_DGRAM)


def _reserve_block():
    """A block belongs to the process that holds the UDP twin of its first port."""
    for first in range(_FIRST, _END, _BLOCK):
        with suppress(OSError):
            _reservation.bind(("127.0.0.1", first))
            return range(first, first + _BLOCK)
    raise AssertionError("every block of ports is taken")


_ports = cycle(_reserve_block())


def free_port():
    for port in islice(_ports, _BLOCK):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("every port of this process is taken")
