"""The servers' machines, as a report names them."""

from collections import defaultdict
from collections.abc import Iterable

from coordinator.evidence.hosts import Host
from coordinator.evidence.window import WindowResult
from shared.base.phrases import cores_phrase, format_size, some


def hosts_of(windows: Iterable[WindowResult]) -> list[Host]:
    activities = (each.server_activity for each in windows if each.server_activity)
    return list({host.address: host for each in activities for host in each.hosts}.values())


def machine_lines(windows: Iterable[WindowResult]) -> list[str]:
    """Machines that are alike share a line."""
    alike = defaultdict(list)
    for host in hosts_of(windows):
        facts = (
            cores_phrase(host.cores) if host.cores else "cores not reported",
            f"{format_size(host.memory_bytes)} of memory" if host.memory_bytes else "",
            host.cpu_model or "CPU model not reported",
        )
        roles = f" ({', '.join(host.roles)})" if host.roles else ""
        alike[f"{roles}: {', '.join(filter(None, facts))}"].append(host.address)
    return [some(addresses) + facts for facts, addresses in alike.items()]
