"""Targets for calling a stage's parts in this process."""

from coordinator.targets.server_probe import probe_servers
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.db.topology import Topology


def target_at(*endpoints, version=None):
    """With a version, no server is asked."""
    if version is None:
        return Target(*probe_servers(endpoints))
    return Target(Topology.of_one_server(ServerKind.of(version), endpoints), version)
