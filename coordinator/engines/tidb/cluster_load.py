"""The load of a TiDB cluster's machines, as its nodes report it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from coordinator.evidence.hosts import HostLoad
from coordinator.targets.host_source import HostSource, Machine, NoReading
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import PASSING, DbError, Fault
from shared.db.queries import Connection, query
from shared.workload.statements import OBSERVER, marked

_PATIENCE_S = 10
_LOAD = """SELECT INSTANCE, DEVICE_TYPE, DEVICE_NAME, NAME, VALUE
    FROM information_schema.CLUSTER_LOAD
    WHERE DEVICE_TYPE IN ('cpu', 'memory', 'io') OR NAME IN ('rx-bytes/s', 'tx-bytes/s')"""

# By the type of a device, then by its name, then by the name of a figure.
Devices = dict[str, dict[str, dict[str, float]]]


class ClusterLoad(HostSource):
    """Each node measures for a second when it is asked. Only TiKV times its disks and network."""

    name = "cluster_load"
    every_s = 5
    is_sampled = True
    what = "the nodes' load"

    def __init__(self, endpoint: Endpoint, grant: str) -> None:
        self._endpoint, self._grant = endpoint, grant
        self._connection: Connection | None = None

    def read(self) -> dict[Machine, HostLoad]:
        try:
            self._connection = self._connection or connect(
                self._endpoint,
                select_database=False,
                connect_timeout=_PATIENCE_S,
                read_timeout=_PATIENCE_S,
            )
            return loads_in(query(self._connection, marked(OBSERVER, _LOAD)))
        except DbError as error:
            may_pass = error.is_of_connection or error.fault in {Fault.UNAVAILABLE, *PASSING}
            is_final = self._connection is not None and not may_pass
            self.close()
            grant = self._grant if is_final and error.fault is Fault.DENIED else None
            raise NoReading(error.text, grant, is_final=is_final) from error

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(DbError):
                connection.close()


def loads_in(rows: Iterable[Sequence[str]]) -> dict[Machine, HostLoad]:
    """Nodes that share a machine each report all of it."""
    hosts: dict[str, Devices] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for instance, kind, device, name, value in rows:
        with suppress(TypeError, ValueError):
            if 0 <= (number := float(value)) < math.inf:
                hosts[instance.rpartition(":")[0]][kind][device][name] = number
    return {
        Machine(
            address,
            host=address.strip("[]"),
            memory_bytes=int(devices["memory"]["virtual"].get("total", 0)) or None,
        ): _load(devices)
        for address, devices in hosts.items()
    }


def _load(devices: Devices) -> HostLoad:
    cpu, memory = devices["cpu"]["usage"], devices["memory"]["virtual"]
    disk = max(devices["io"].values(), key=lambda each: each.get("io_ticks/s", 0), default={})
    requests = disk.get("read_io/s", 0) + disk.get("write_io/s", 0)
    waited_ms = disk.get("read_ticks/s", 0) + disk.get("write_ticks/s", 0)
    interfaces = (
        each["rx-bytes/s"] + each.get("tx-bytes/s", 0)
        for name, each in devices["net"].items()
        if name != "lo" and "rx-bytes/s" in each
    )
    return HostLoad(
        cpu_share=max(0, 1 - cpu["idle"] - cpu.get("iowait", 0)) if "idle" in cpu else None,
        steal_share=cpu.get("steal"),
        disk_busy_share=min(1, disk["io_ticks/s"] / 1000) if "io_ticks/s" in disk else None,
        disk_requests_per_s=requests if disk else None,
        disk_latency_ms=waited_ms / requests if requests else None,
        network_bytes_per_s=max(interfaces, default=None),
        memory_share=memory.get("used-percent"),  # A share, despite its name.
    )
