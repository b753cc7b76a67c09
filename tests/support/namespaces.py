"""Hosts on a network of their own: a namespace for each, and one more for their bridge.

The machine's own network is left alone, and nothing here has a route to it.
"""

import ctypes
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

_CLONE_NEWNET = 0x40000000
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_SET_NAMES = 'hostname "$1" && mount --bind "$2" /etc/hosts && shift 2 && exec "$@"'


def _run(*command):
    env = os.environ | {"PATH": _PATH}
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    if result.returncode:
        raise OSError(f"{' '.join(command)}: {result.stderr.strip()}")


def _enter(namespace_file):
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


class Host:
    def __init__(self, network, name, number):
        self.name, self.address = name, f"192.0.2.{number}"
        self.namespace, self.port = f"{network.bridge}-{name}", f"port{number}"
        self._network = network
        self._uptime_s = 1000 * number  # No two real hosts' monotonic clocks agree either.

    @property
    def prefix(self):
        """Put before a command, it runs that on this host, which knows the others by name."""
        enter = ["nsenter", f"--net=/run/netns/{self.namespace}", "unshare", "--uts", "--mount"]
        enter += ["--time", f"--monotonic={self._uptime_s}", f"--boottime={2 * self._uptime_s}"]
        return [*enter, "sh", "-c", _SET_NAMES, "sh", self.name, str(self._network.hosts_file)]

    @contextmanager
    def entered(self):
        """Meanwhile, this thread's new sockets and processes are the host's."""
        with (
            Path("/proc/thread-self/ns/net").open() as home,
            Path("/run/netns", self.namespace).open() as there,
        ):
            _enter(there)
            try:
                yield
            finally:
                _enter(home)

    @contextmanager
    def unplugged(self):
        """Its link stays up, and the bridge drops everything: no socket is told."""
        port = ["ip", "-n", self._network.bridge, "link", "set", self.port]
        _run(*port, "nomaster")
        try:
            yield
        finally:
            _run(*port, "master", "bridge0")

    @contextmanager
    def cut_off_from(self, other):
        """Both still reach all the rest."""
        with self._deaf_to(other), other._deaf_to(self):
            yield

    @contextmanager
    def _deaf_to(self, other):
        nft = ["ip", "netns", "exec", self.namespace, "nft"]
        chain = f"type filter hook input priority 0; ip saddr {other.address} drop;"
        _run(*nft, f"table ip {other.port} {{ chain arriving {{ {chain} }}; }}")
        try:
            yield
        finally:
            _run(*nft, f"delete table ip {other.port}")


class Network:
    def __init__(self, folder):
        self.bridge = f"tipoc-{uuid.uuid4().hex[:8]}"
        self.hosts_file = folder / "hosts"
        self._namespaces = []

    def __enter__(self):
        if sys.platform != "linux" or os.geteuid() != 0:
            pytest.skip("Network namespaces need Linux, and root.")
        try:
            self._add_namespace(self.bridge)
        except OSError as error:
            if "not permitted" not in str(error):
                raise
            pytest.skip(f"This root may not make namespaces. {error}")
        self.hosts_file.write_text("127.0.0.1 localhost\n")
        _run("ip", "-n", self.bridge, "link", "add", "bridge0", "up", "type", "bridge")
        return self

    def __exit__(self, *_):
        for namespace in self._namespaces:
            _run("ip", "netns", "delete", namespace)

    def add(self, name):
        host = Host(self, name, len(self._namespaces))
        self._add_namespace(host.namespace)
        cable = ["type", "veth", "peer", "name", "eth0", "netns", host.namespace]
        _run("ip", "-n", self.bridge, "link", "add", host.port, "up", "master", "bridge0", *cable)
        _run("ip", "-n", host.namespace, "address", "add", f"{host.address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            _run("ip", "-n", host.namespace, "link", "set", link, "up")
        with self.hosts_file.open("a") as hosts:
            hosts.write(f"{host.address} {name}\n")
        return host

    def _add_namespace(self, name):
        _run("ip", "netns", "add", name)
        self._namespaces.append(name)
