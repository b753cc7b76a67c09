"""All the machines of one window, and their load so far."""

import math
import socket
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from attrs import evolve

from coordinator.evidence.hosts import LOAD_FIGURES, Host, HostSecond, SourceName
from coordinator.evidence.observation import EquippedNode, ServerActivity, Unreadable
from coordinator.evidence.window import WindowResult
from coordinator.observe.hosts.poller import Poller
from coordinator.targets.host_source import HostSource, Machine
from shared.db.topology import Role, Topology
from shared.protocol.window import WindowPlan

CORE_SHARE = 0.1  # Of one of the coordinator's cores, for all sources together.
NOT_SEEN = Unreadable(
    "the server's CPU, disk and memory",
    "The server is not on the coordinator's machine. List the node_exporter of each of its "
    "machines in target.host_metrics.",
)


class HostTotals:
    """Adds one machine's seconds up as they come, since a long run's outgrow memory."""

    def __init__(self, source: SourceName, machine: Machine) -> None:
        self.source, self.machine = source, machine
        self._seconds = 0.0
        self._sums: dict[str, float] = defaultdict(float)
        self._weights: dict[str, float] = defaultdict(float)

    def add(self, second: HostSecond) -> None:
        self._seconds += second.seconds
        for name in LOAD_FIGURES:
            weight = second.seconds
            if name == "disk_latency_ms":
                weight *= second.disk_requests_per_s or 0
            if (value := getattr(second, name)) is not None and weight:
                self._sums[name] += weight * value
                self._weights[name] += weight

    def host(self) -> Host:
        machine = self.machine
        means: dict[str, Any] = {x: round(n / self._weights[x], 3) for x, n in self._sums.items()}
        return Host(
            address=machine.address,
            source=self.source,
            cores=machine.cores,
            memory_bytes=machine.memory_bytes,
            cpu_model=machine.cpu_model,
            seconds=round(self._seconds, 3),
            **means,
        )


class HostWatch:
    def __init__(self, sources: Sequence[HostSource], plan: WindowPlan) -> None:
        self._pollers = [Poller(each, plan, CORE_SHARE / len(sources)) for each in sources]
        self._totals: dict[tuple[SourceName, str], HostTotals] = {}

    def start(self, measuring_s: float) -> None:
        for poller in self._pollers:
            poller.start(measuring_s)

    def close(self) -> None:
        for poller in self._pollers:
            poller.stop()

    def take(self, measured: int, to_the_end: bool) -> list[HostSecond]:
        """The new seconds, as far as the workers have reported theirs."""
        taken, before = [], math.inf if to_the_end else measured
        for poller in self._pollers:
            name = poller.source.name
            while poller.seen and poller.seen[0].second.second < before:
                machine, second = poller.seen.popleft()
                totals = self._totals.setdefault((name, machine.address), HostTotals(name, machine))
                totals.machine = machine
                totals.add(second)
                taken.append(second)
        return sorted(taken, key=lambda each: each.second)

    def added_to(
        self,
        activity: ServerActivity,
        result: WindowResult,
        topology: Topology,
        local_addresses: Collection[str],
    ) -> ServerActivity:
        nodes = result.server.cluster.nodes if result.server.cluster else []
        hosts = []
        for totals in _each_machine_once(self._totals.values()):
            host, machine = totals.host(), totals.machine
            roles = {
                str(each.role)
                for each in topology.addresses
                if each.endpoint.host == machine.host
                or (host.source == "local" and each.endpoint.address in local_addresses)
            }
            host = evolve(host, roles=sorted(roles), other_programs_share=_others(host, result))
            hosts.append(_with_nodes(host, machine, nodes))
        unreadable = list(self._problems())
        has_exporters = any(each.source.name == "node_exporter" for each in self._pollers)
        if activity.seconds and not (hosts or local_addresses or has_exporters):
            unreadable.append(NOT_SEEN)
        shares = [x.cpu_share for x in hosts if x.cpu_share and x.roles != [Role.STANDBY]]
        if activity.host_cpu_share is None:
            activity = evolve(activity, host_cpu_share=max(shares, default=None))
        return evolve(activity, hosts=hosts, unreadable=[*activity.unreadable, *unreadable])

    def _problems(self) -> Iterator[Unreadable]:
        for poller in self._pollers:
            if poller.problem:
                yield poller.problem
            elif poller.source.name == "node_exporter" and not poller.readings:
                yield Unreadable(poller.source.what, "It did not answer twice within the window.")


def _each_machine_once(seen: Collection[HostTotals]) -> Iterable[HostTotals]:
    """This machine's own readings say more than its exporter, and that more than a cluster's."""
    has_local = any(each.source == "local" for each in seen)
    exported = {each.machine.host for each in seen if each.source == "node_exporter"}
    for each in sorted(seen, key=lambda each: each.machine.address):
        is_here = has_local and each.machine.hostname == socket.gethostname()
        is_exported = each.source == "cluster_load" and each.machine.host in exported
        if each.source == "local" or not (is_here or is_exported):
            yield each


def _with_nodes(host: Host, machine: Machine, nodes: Sequence[EquippedNode]) -> Host:
    here = [each for each in nodes if each.address.rpartition(":")[0].strip("[]") == machine.host]
    if not here:
        return host
    return evolve(
        host,
        roles=sorted({each.role for each in here}),
        cores=host.cores or max(each.cpu_cores or 0 for each in here) or None,
        memory_bytes=host.memory_bytes or max(each.memory_bytes or 0 for each in here) or None,
    )


def _others(host: Host, result: WindowResult) -> float | None:
    """All of the driver's time here is taken off, on whichever cores, so it errs low."""
    elapsed_s = result.throughput.elapsed_seconds
    if host.non_server_share is None or not (host.cores and elapsed_s):
        return None
    here = (each for each in result.workers if each.host == result.topology.coordinator_host)
    driver_s = result.driver.coordinator_cpu_seconds + sum(each.cpu_seconds for each in here)
    return round(max(0, host.non_server_share - driver_s / elapsed_s / host.cores), 3)
