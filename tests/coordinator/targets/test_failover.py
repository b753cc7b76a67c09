import pytest

from coordinator.targets.failover import PrimaryWatcher
from shared.base.dialect import ServerKind
from shared.db.endpoint import Endpoint
from shared.db.topology import Address, Role, Topology

OLD, NEW = "127.0.0.1:1", "127.0.0.1:2"
WRITABLE, READ_ONLY, GONE = False, True, None


@pytest.mark.parametrize(
    ("seen", "writers"),
    [
        ([(NEW, WRITABLE)], [OLD]),
        ([(OLD, READ_ONLY)], []),
        ([(OLD, READ_ONLY), (NEW, WRITABLE)], [NEW]),
        ([(OLD, GONE), (NEW, WRITABLE), (OLD, WRITABLE)], [NEW]),
        ([(OLD, GONE), (NEW, WRITABLE), (OLD, WRITABLE), (NEW, GONE)], [NEW]),
        ([(OLD, READ_ONLY), (NEW, WRITABLE), (NEW, READ_ONLY), (OLD, WRITABLE)], [OLD]),
    ],
)
def test_writes_move_only_to_a_standby_that_was_promoted(seen, writers):
    addresses = (
        Address(Endpoint("user", "database", port=port), role, f"server {port}")
        for port, role in ((1, Role.PRIMARY), (2, Role.STANDBY))
    )
    topology = Topology(ServerKind.MARIADB, tuple(addresses))
    watcher = PrimaryWatcher(topology, [].append, lambda *_: True)
    for address, state in seen:
        watcher.observe(address, state)
    assert watcher.writers == writers
