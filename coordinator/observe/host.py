"""CPU, disk and memory of a server that runs on this machine."""

from contextlib import suppress
from pathlib import Path

import psutil

from coordinator.targets.reader import Reader, Reading
from shared.base.host import is_this_machine, usable_cores
from shared.db.endpoint import Endpoint

HOST_BUSY, HOST_ALL = "host_busy_ms", "host_all_ms"
_SERVER_PROGRAMS = ("mariadbd", "mysqld")


class Host:
    def __init__(self, pid_file: Path) -> None:
        self._cores = usable_cores()
        self._process: psutil.Process | None = None
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(pid_file.read_text()))
            self._process = process if process.name().startswith(_SERVER_PROGRAMS) else None

    @classmethod
    def of(cls, reader: Reader, endpoint: Endpoint) -> "Host | None":
        """A port on this machine may be a tunnel's, so the server must also bear its name."""
        if not (endpoint.unix_socket or is_this_machine(endpoint.host)):
            return None
        pid_file = reader.pid_file()
        return cls(pid_file) if pid_file else None

    def add_to(self, reading: Reading) -> None:
        counters, gauges = reading.counters, reading.gauges
        with suppress(OSError, RuntimeError, psutil.Error):
            times = psutil.cpu_times()._asdict()
            all_s = sum(value for name, value in times.items() if not name.startswith("guest"))
            idle_s = times["idle"] + times.get("iowait", 0)
            counters[HOST_ALL], counters[HOST_BUSY] = (
                int(1000 * all_s),
                int(1000 * (all_s - idle_s)),
            )
            gauges["host_cores"] = self._cores
            gauges["host_memory_share"] = round(psutil.virtual_memory().percent / 100, 3)
            if disks := psutil.disk_io_counters():
                counters["disk_read_bytes"] = disks.read_bytes
                counters["disk_write_bytes"] = disks.write_bytes
        if self._process:
            with suppress(OSError, psutil.Error):
                counters["server_cpu_ms"] = int(1000 * sum(self._process.cpu_times()[:2]))
                gauges["server_memory_bytes"] = self._process.memory_info().rss
