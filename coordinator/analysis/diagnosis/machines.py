"""The causes that lie in a server's machine, wherever that is."""

from collections import defaultdict
from statistics import median

from coordinator.analysis.diagnosis.storage import slow_commits
from coordinator.analysis.diagnosis.window_facts import (
    BUSY_HOST,
    IDLE_HOST,
    Causes,
    is_paced,
    server_of,
)
from coordinator.analysis.verdict.busy_machine import MOST_OF_IT
from coordinator.evidence.hosts import Host
from coordinator.evidence.observation import Diagnosis, ServerActivity
from coordinator.evidence.window import WindowResult
from shared.base.phrases import cores_phrase, some
from shared.db.topology import Role

BUSY_DISK = 0.8
SLOW_DISK_MS = 1.0  # A disk that serves many requests at once is always busy, and still quick.
HOT_NODE = 0.75
COOL_PEERS = 0.6  # Of the hot node's share.
MUCH_STOLEN = 0.1
WELL_SEEN = 0.5  # Of the window. Fewer readings may have caught only a burst.


def well_seen(window: WindowResult) -> list[Host]:
    hosts = server_of(window).hosts
    return [x for x in hosts if x.seconds >= WELL_SEEN * window.throughput.elapsed_seconds]


def _pushed(window: WindowResult) -> list[Host]:
    """The machines that may have set the pace, the busiest first."""
    hosts = [] if is_paced(window) else well_seen(window)
    working = (each for each in hosts if each.roles != [Role.STANDBY])
    return sorted(working, key=lambda each: -(each.cpu_share or 0))


def _named(host: Host) -> str:
    return f"{host.address} ({', '.join(host.roles)})" if host.roles else host.address


def _likewise(others: list[Host]) -> str:
    return f" The same holds for {some([each.address for each in others])}." if others else ""


def _cores_used(server: ServerActivity) -> float | None:
    if server.server_cpu_ms is None or not server.seconds:
        return None
    return server.server_cpu_ms / 1000 / server.seconds


def _busy_share(server: ServerActivity) -> float:
    """A quota may be spent on an idle machine."""
    of_quota = (_cores_used(server) or 0) / server.host_cores if server.host_cores else 0
    return min(1, max(server.host_cpu_share or 0, of_quota))


def had_cpu_to_spare(window: WindowResult) -> bool:
    """False unless its machine was seen."""
    server = server_of(window)
    return server.host_cpu_share is not None and _busy_share(server) < IDLE_HOST


def busy_local_server(window: WindowResult) -> Causes:
    """Here, it is also known who used the cores."""
    server = server_of(window)
    if is_paced(window) or not (server.host_cores and server.seconds):
        return
    cores, busy, used = server.host_cores, _busy_share(server), _cores_used(server)
    if busy < BUSY_HOST:
        return
    host = next((each for each in server.hosts if each.source == "local"), None)
    where = f"The server's machine{f', {host.address},' if host else ''}"
    text = f"{where} was {busy:.0%} busy on the {cores_phrase(cores)} that the server may use."
    if used is not None:
        text += f" The server used {used:.1f}"
        if window.server.shares_driver_host:
            ours = window.driver.cpu_seconds / window.throughput.elapsed_seconds
            text += f", and the driver {ours:.1f}"
        text += "."
    text += f" {_cpu_cure(window, host)}"
    yield Diagnosis("server_cpu", text, host=host.address if host else None)


def _cpu_cure(window: WindowResult, host: Host | None) -> str:
    if host and (host.other_programs_share or 0) >= MOST_OF_IT:
        return "Other programs took the rest: stop them."
    if host and (host.steal_share or 0) >= MUCH_STOLEN:
        return f"Its hypervisor took {host.steal_share:.0%} away. Give it cores of its own."
    if window.server.shares_driver_host:
        return "Give the server more cores, or move the workers to another machine."
    return "Give the server more cores."


def busy_host(window: WindowResult) -> Causes:
    if busy := [each for each in _pushed(window) if (each.cpu_share or 0) >= BUSY_HOST]:
        host, *others = busy
        cores = f" on its {cores_phrase(host.cores)}" if host.cores else ""
        text = (
            f"The machine {_named(host)} was {host.cpu_share:.0%} busy{cores}.{_likewise(others)}"
        )
        yield Diagnosis("server_cpu", f"{text} {_cpu_cure(window, host)}", host=host.address)


def _is_short_of_disk(host: Host) -> bool:
    """With no CPU to spare, a faster disk would gain nothing."""
    is_slow = host.disk_latency_ms is None or host.disk_latency_ms >= SLOW_DISK_MS
    return (
        is_slow and (host.disk_busy_share or 0) >= BUSY_DISK and (host.cpu_share or 0) < BUSY_HOST
    )


def slow_disk(window: WindowResult) -> Causes:
    server = server_of(window)
    if server.redo_writes == server.buffer_pool_misses == 0:  # It needed no disk.
        return
    if slow := [each for each in _pushed(window) if _is_short_of_disk(each)]:
        host, *others = sorted(slow, key=lambda each: -(each.disk_latency_ms or 0))
        text = f"A disk of {_named(host)} was busy {host.disk_busy_share:.0%} of the time"
        if host.disk_latency_ms and host.disk_requests_per_s:
            text += (
                f", with {host.disk_requests_per_s:,.0f} requests a second that took "
                f"{host.disk_latency_ms:,.1f} ms each"
            )
        advice = "If that work is the server's, give it a faster disk or more provisioned IOPS."
        yield Diagnosis("server_disk", f"{text}.{_likewise(others)} {advice}", host=host.address)


def disk_behind_slow_commits(window: WindowResult) -> Causes:
    if any(slow_commits(window)):
        yield from slow_disk(window)


def uneven_nodes(window: WindowResult) -> Causes:
    """Only machines of one role are compared, since a primary does more than its replicas."""
    peers: dict[str, list[Host]] = defaultdict(list)
    for host in _pushed(window):
        for role in (host.roles or [""]) if host.cpu_share is not None else ():
            peers[role].append(host)
    for role, (hot, *others) in peers.items():
        share = hot.cpu_share or 0
        usual = median(each.cpu_share or 0 for each in others) if others else share
        if share >= HOT_NODE and usual <= COOL_PEERS * share:
            yield Diagnosis(
                "uneven_nodes",
                f"The machine {_named(hot)} was {share:.0%} busy, against {usual:.0%} on "
                f"{some([each.address for each in others])}"
                f"{' at the median' if others[1:] else ''}. If they are meant to share the "
                f"{f'{role} ' if role else ''}work, look for a hot spot in the data, for sessions "
                "that gather on one node, and for other programs there.",
                host=hot.address,
            )
