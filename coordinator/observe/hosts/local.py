"""A server that runs on this machine: its processes, and the cores that it may use."""

import socket
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil
from attrs import evolve

from coordinator.evidence.hosts import HostLoad
from coordinator.observe.hosts.counters import Counters, Disk, busy_and_all_s, load_between
from coordinator.targets.host_source import HostSource, Machine
from coordinator.targets.reader import Reader, Reading
from shared.base.clock import monotonic
from shared.base.host import cpu_model, cpu_quota, is_this_machine, usable_memory_bytes
from shared.db.endpoint import Endpoint

HOST_BUSY, HOST_ALL = "host_busy_ms", "host_all_ms"
_SERVER_PROGRAMS = ("mariadbd", "mysqld", "postgres", "postmaster")


class Usage(NamedTuple):
    cpu_s: float
    memory_bytes: int


def _times_by_core() -> dict[int, Mapping[str, float]]:
    return {core: times._asdict() for core, times in enumerate(psutil.cpu_times(percpu=True))}


def _added(by_core: Mapping[int, Mapping[str, float]], cores: Collection[int]) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for core in by_core.keys() & cores:
        totals.update(by_core[core])
    return dict(totals)


class LocalServer:
    """Its processes may be unknown, as when this user may not read its pid file."""

    def __init__(self, process: psutil.Process | None) -> None:
        self._first, self._forks, self._cpu_s = process, False, 0.0
        self._quota = None
        if process:
            with suppress(psutil.Error):
                while (parent := process.parent()) and parent.name() == process.name():
                    self._first = process = parent
                # The search for children reads every process, so a server of threads is spared it.
                self._forks = bool(process.children())
            self._quota = cpu_quota(process.pid)

    @classmethod
    def of(cls, reader: Reader, endpoint: Endpoint) -> "LocalServer | None":
        """A port on this machine may be a tunnel's, so the server must also bear its name."""
        if not (endpoint.unix_socket or is_this_machine(endpoint.host)):
            return None
        with suppress(OSError, ValueError, psutil.Error):
            if (pid := reader.process_id()) is None:
                return None
            process = psutil.Process(pid)
            return cls(process if process.name().startswith(_SERVER_PROGRAMS) else None)
        return cls(None)

    @property
    def pid(self) -> int | None:
        return self._first.pid if self._first else None

    def allowed_cores(self) -> Collection[int]:
        if self._first and hasattr(self._first, "cpu_affinity"):
            with suppress(psutil.Error):
                return self._first.cpu_affinity()
        return range(psutil.cpu_count() or 1)

    def cores(self) -> float:
        count = len(self.allowed_cores())
        return min(count, self._quota or count)

    def usage(self) -> Usage | None:
        """The time of a child that has ended is in its parent's, so none is lost."""
        try:
            if not (self._first and self._first.is_running()):
                return None
            family = [self._first, *(self._first.children(recursive=True) if self._forks else ())]
        except psutil.Error:
            return None
        cpu_s, private, shared = 0.0, 0, []
        for process in family:
            with suppress(OSError, psutil.Error):
                cpu_s += sum(process.cpu_times()[:4])
                memory = process.memory_info()
                shared.append(getattr(memory, "shared", 0))
                private += memory.rss - shared[-1]
        # A child that ends between its parent's reading and its own is missed until the next.
        self._cpu_s = max(self._cpu_s, cpu_s)
        return Usage(self._cpu_s, private + max(shared)) if shared else None

    def add_to(self, reading: Reading) -> None:
        counters, gauges = reading.counters, reading.gauges
        with suppress(OSError, RuntimeError, psutil.Error):
            busy_s, all_s = busy_and_all_s(_added(_times_by_core(), self.allowed_cores()))
            counters[HOST_BUSY], counters[HOST_ALL] = int(1000 * busy_s), int(1000 * all_s)
            gauges["host_cores"] = self.cores()
            gauges["host_memory_share"] = round(psutil.virtual_memory().percent / 100, 3)
            if disks := psutil.disk_io_counters():
                counters["disk_read_bytes"] = disks.read_bytes
                counters["disk_write_bytes"] = disks.write_bytes
        if usage := self.usage():
            counters["server_cpu_ms"] = int(1000 * usage.cpu_s)
            gauges["server_memory_bytes"] = usage.memory_bytes


class _Totals(NamedTuple):
    counters: Counters  # Without CPU, since the server and its cores may not be known yet.
    by_core: Mapping[int, Mapping[str, float]]
    cpu_s: Mapping[int | None, float | None]  # By each server's first process.


class LocalMachine(HostSource):
    name = "local"
    what = "this machine's load"

    def __init__(self, servers: Callable[[], Sequence[LocalServer | None]]) -> None:
        """`servers` gives one for each address on this machine, a primary's first.

        None is one whose server does not say that it runs here, such as a container's.
        """
        self._servers = servers
        self._before: _Totals | None = None

    def read(self) -> dict[Machine, HostLoad]:
        listed = self._servers()
        servers = [each for each in listed if each]
        before, self._before = self._before, (after := _totals(servers))
        if not (before and servers):
            return {}
        allowed, cores = servers[0].allowed_cores(), servers[0].cores()
        is_known = all(listed) and before.cpu_s.keys() == after.cpu_s.keys()

        def counters(totals: _Totals) -> Counters:
            used = [each for each in totals.cpu_s.values() if each is not None]
            server_s = sum(used) if is_known and len(used) == len(totals.cpu_s) else None
            cpu_s = _added(totals.by_core, allowed)
            return evolve(totals.counters, cpu_s=cpu_s, server_cpu_s=server_s)

        load = load_between(counters(before), counters(after))
        if cores < len(allowed):  # Under a quota, the rest of the machine is not the server's.
            first_s, last_s = (each.cpu_s.get(servers[0].pid) for each in (before, after))
            used = 0 if first_s is None or last_s is None else (last_s - first_s) / load.seconds
            share = min(1, max(load.cpu_share or 0, used / cores))
            load = evolve(load, cpu_share=share, non_server_share=None)
        name = socket.gethostname()
        return {Machine(name, name, name, cores, usable_memory_bytes(), cpu_model()): load}


def _totals(servers: Sequence[LocalServer]) -> _Totals:
    by_core = _times_by_core()
    by_pid = {each.pid: each for each in servers}
    cpu_s = {pid: usage.cpu_s if (usage := each.usage()) else None for pid, each in by_pid.items()}
    disks, interfaces = {}, {}
    with suppress(OSError, RuntimeError):
        disks = psutil.disk_io_counters(perdisk=True)
        interfaces = psutil.net_io_counters(pernic=True)
    counters = Counters(
        at_s=monotonic(),
        cpu_s={},
        disks={
            name: Disk(
                each.busy_time / 1000 if hasattr(each, "busy_time") else None,
                each.read_count + each.write_count,
                (each.read_time + each.write_time) / 1000,
            )
            for name, each in disks.items()
        },
        network_bytes={name: x.bytes_sent + x.bytes_recv for name, x in interfaces.items()},
        memory_share=psutil.virtual_memory().percent / 100,
    )
    return _Totals(counters, by_core, cpu_s)
