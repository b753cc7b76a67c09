"""A machine's running totals, and its load between two readings of them. No I/O."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from attrs import Factory, frozen

from coordinator.evidence.hosts import HostLoad

_NO_DISK = re.compile(r"(loop|z?ram|fd|sr)\d+")
_LOOPBACK = re.compile(r"lo\d*")
_IDLE = ("idle", "iowait")
_OF_PROGRAMS = ("user", "nice", "system")  # Interrupts are largely the workload's own packets.


class Disk(NamedTuple):
    busy_s: float | None  # macOS does not count it.
    requests: float
    waited_s: float


@frozen(kw_only=True)
class Counters:
    at_s: float
    cpu_s: Mapping[str, float]  # By mode, for all cores together.
    disks: Mapping[str, Disk] = Factory(dict)
    network_bytes: Mapping[str, float] = Factory(dict)  # By interface.
    memory_share: float | None = None
    server_cpu_s: float | None = None  # If all of the server's processes are known.
    cpu_series: int = 0  # How many of an exporter's series are in `cpu_s`.


def busy_and_all_s(cpu_s: Mapping[str, float]) -> tuple[float, float]:
    """A guest's time is in the user's too."""
    all_s = sum(value for mode, value in cpu_s.items() if not mode.startswith("guest"))
    return all_s - sum(cpu_s.get(mode, 0) for mode in _IDLE), all_s


def load_between(before: Counters, after: Counters) -> HostLoad:
    """A counter that fell was reset, and says nothing. Nor does a sum that gained a series."""
    seconds, cpu_s = after.at_s - before.at_s, _rises(before.cpu_s, after.cpu_s)
    busy_s, all_s = busy_and_all_s(cpu_s)

    def share(part_s: float | None) -> float | None:
        if part_s is None or all_s <= 0 or busy_s < 0 or before.cpu_series != after.cpu_series:
            return None
        return min(1, max(0, part_s / all_s))

    non_server_s = None
    if before.server_cpu_s is not None and after.server_cpu_s is not None:
        programs_s = sum(cpu_s.get(mode, 0) for mode in _OF_PROGRAMS)
        non_server_s = programs_s - (after.server_cpu_s - before.server_cpu_s)
    disk = _busiest(before.disks, after.disks)
    moved = _rises(before.network_bytes, after.network_bytes)
    return HostLoad(
        seconds=seconds,
        cpu_share=share(busy_s),
        steal_share=share(cpu_s.get("steal")),
        non_server_share=share(non_server_s),
        disk_busy_share=min(1, disk.busy_s / seconds) if disk and disk.busy_s is not None else None,
        disk_requests_per_s=disk.requests / seconds if disk else None,
        disk_latency_ms=(
            1000 * disk.waited_s / disk.requests if disk and disk.requests >= 1 else None
        ),
        network_bytes_per_s=max(
            (x / seconds for name, x in moved.items() if x >= 0 and not _LOOPBACK.fullmatch(name)),
            default=None,
        ),
        memory_share=after.memory_share,
    )


def _rises(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    return {name: total - before[name] for name, total in after.items() if name in before}


def _busiest(before: Mapping[str, Disk], after: Mapping[str, Disk]) -> Disk | None:
    """Disks are not added up, since a partition or a volume counts its disk's work again."""
    rises = [
        Disk(
            None if new.busy_s is None or old.busy_s is None else new.busy_s - old.busy_s,
            new.requests - old.requests,
            new.waited_s - old.waited_s,
        )
        for name, new in after.items()
        if (old := before.get(name)) and not _NO_DISK.fullmatch(name)
    ]
    sound = (each for each in rises if min(figure or 0 for figure in each) >= 0)
    return max(sound, key=lambda each: (each.busy_s or 0, each.waited_s), default=None)
