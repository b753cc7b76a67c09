"""Targets for calling a stage's parts in this process."""

from coordinator.engines.contact import probe_servers, target_of
from shared.base.dialect import ServerKind
from shared.db.topology import Topology


def target_at(*endpoints, version=None):
    """With a version, no server is asked."""
    if version is None:
        return target_of(*probe_servers(endpoints))
    return target_of(Topology.of_one_server(ServerKind.of(version), endpoints), version)
