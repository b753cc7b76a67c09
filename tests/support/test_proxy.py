"""The tests' proxy, on whose stopping and starting many of them rely."""

import socket
import threading
from contextlib import suppress

import pytest

from shared.db.endpoint import Endpoint
from tests.support.ports import free_port
from tests.support.proxy import Proxy


def dial(proxy):
    return socket.create_connection((proxy.endpoint.host, proxy.endpoint.port), timeout=60)


def test_it_can_start_again_at_once_while_clients_keep_dialling():
    def keep_dialling():
        while not done.is_set():
            with suppress(OSError):
                dial(proxy).close()

    done = threading.Event()
    with Proxy(Endpoint("u", "d", port=free_port())) as proxy:
        client = threading.Thread(target=keep_dialling)
        client.start()
        try:
            for _ in range(50):
                proxy.stop()
                with pytest.raises(ConnectionRefusedError):
                    dial(proxy)
                proxy.start()
        finally:
            done.set()
            client.join()


def test_it_outlasts_an_upstream_that_is_down():
    with Proxy(Endpoint("u", "d", port=free_port())) as proxy:
        with dial(proxy) as turned_away:
            assert turned_away.recv(1) == b""
        address = proxy.upstream.host, proxy.upstream.port
        with socket.create_server(address) as upstream, dial(proxy) as client:
            client.sendall(b"x")
            with upstream.accept()[0] as served:
                assert served.recv(1) == b"x"
