"""What was seen of the servers' machines."""

from typing import Literal

from attrs import Factory, fields, frozen

from coordinator.evidence.values import Amount, Count

SourceName = Literal["local", "node_exporter", "cluster_load"]


@frozen(kw_only=True)
class HostLoad:
    """A machine's load over a second or a longer stretch. None is what could not be read."""

    seconds: Amount = 0.0  # That the readings cover.
    cpu_share: Amount | None = None  # Of the cores that the server may use. It includes steal.
    steal_share: Amount | None = None  # What a hypervisor gave to other guests.
    # What programs other than a local server used, tipoc included, if all its processes are known.
    non_server_share: Amount | None = None
    disk_busy_share: Amount | None = None  # Of the disk that was busiest at each reading.
    disk_requests_per_s: Amount | None = None  # Its reads and writes.
    disk_latency_ms: Amount | None = None  # Their mean, with the wait in its queue.
    network_bytes_per_s: Amount | None = None  # Both ways, on the busiest interface.
    memory_share: Amount | None = None  # In use, without the page cache.


LOAD_FIGURES = tuple(field.name for field in fields(HostLoad) if field.name != "seconds")


@frozen(kw_only=True)
class HostSecond(HostLoad):
    """A row of hosts.csv: one machine's load in the time up to the end of a second."""

    window: Count
    second: Count
    address: str


@frozen(kw_only=True)
class Host(HostLoad):
    """A server's machine, with its mean load over the measured seconds."""

    address: str
    source: SourceName
    roles: list[str] = Factory(list)  # Of the addresses or cluster nodes that have its name.
    cores: Amount | None = None  # For a local server, those that it may use.
    memory_bytes: Count | None = None
    cpu_model: str | None = None
    other_programs_share: Amount | None = None  # `non_server_share`, less tipoc's own.
