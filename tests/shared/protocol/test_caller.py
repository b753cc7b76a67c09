"""A caller finds its coordinator, whatever has answered on that port before."""

import socket
import subprocess
import sys
from contextlib import closing, suppress

import pytest
import zmq

from shared.protocol import caller as module
from shared.protocol.caller import Caller
from shared.protocol.keys import Keys, ListenerKind
from shared.protocol.messages import View, Watch
from tests.support.namespaces import Network
from tests.support.servers import ROOT, free_port, wait_until

DIAL_BY_NAME = """
import zmq
from shared.protocol.caller import Caller
from shared.protocol.messages import View, Watch
for listen, name in ("[::1]", "only6"), ("127.0.0.1", "both"):
    listener = zmq.Context.instance().socket(zmq.ROUTER)
    listener.ipv6 = "[" in listen
    port = listener.bind_to_random_port(f"tcp://{listen}")
    caller = Caller(f"tcp://{name}:{port}", None, View)
    assert caller.send(Watch(), 20), name
    caller.close()
"""


@pytest.mark.parametrize("answer", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"SSH-2.0-x\r\n"])
def test_it_dials_again_after_an_answer_in_another_protocol(monkeypatch, answer):
    monkeypatch.setattr(module, "REDIAL_AFTER_S", 1)
    monkeypatch.setenv(ListenerKind.FLEET.value, "a fleet key for tests")
    keys = Keys.for_listener(ListenerKind.FLEET)
    stranger = socket.create_server(("127.0.0.1", free_port()))
    address = f"tcp://127.0.0.1:{stranger.getsockname()[1]}"
    with closing(Caller(address, keys, View)) as caller, zmq.Context() as context:
        with stranger, stranger.accept()[0] as connection, suppress(ConnectionResetError):
            connection.sendall(answer)
            while connection.recv(1024):
                pass
        with context.socket(zmq.ROUTER) as listener:
            keys.secure_server(listener)
            listener.bind(address)
            wait_until(lambda: caller.send(Watch(), 0.1), 20)
            assert listener.poll(20_000)


@pytest.mark.full
def test_a_name_is_reached_in_whichever_family_it_has(tmp_path):
    with Network(tmp_path) as network:
        host = network.add("worker")
        with network.hosts_file.open("a") as hosts:
            hosts.write("::1 only6 both\n127.0.0.1 both\n")
        subprocess.run([*host.prefix, sys.executable, "-c", DIAL_BY_NAME], cwd=ROOT, check=True)
