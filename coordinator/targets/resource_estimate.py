"""How much a scenario asks of the server and of this machine."""

import math

from attrs import frozen

from coordinator.scenario.derived import most_sessions, pressures
from coordinator.scenario.model import Scenario
from coordinator.scenario.queries.declarations import lanes_of
from coordinator.scenario.workers import expected_workers
from shared.protocol.window import MAINTENANCE_SESSIONS, market_sessions

COORDINATOR_CONNECTIONS = 4  # The lock, fencing, counters and the watch on its role.
_OTHER_OPEN_FILES = 64
AUDIT_SESSIONS = 8  # On each front end.
MOST_LOAD_SESSIONS = 128


def load_sessions(scenario: Scenario) -> int:
    """Those that import, verify, index and analyze: in prepare, and in a restore."""
    return min(scenario.prepare.import_threads, MOST_LOAD_SESSIONS)


@frozen
class SessionRoom:
    """How many sessions the fleet could open in all."""

    at_primary: int = 0
    at_replicas: int = 0
    reads_at_primary: float = 0.0  # The share of replica sessions whose address leads there.


@frozen
class ResourceEstimate:
    sessions: int  # Of the whole fleet: CE, MEE and chores.
    # Connections at each step's peak. No two of the steps overlap.
    for_pressure: int
    for_replicas: int
    for_load: int
    for_audit: int
    worker_files: int
    coordinator_files: int

    @property
    def connections(self) -> int:
        return max(self.for_pressure, self.for_load, self.for_audit)

    @classmethod
    def of(
        cls, scenario: Scenario, ce_sessions: int | None = None, workers: int | None = None
    ) -> "ResourceEstimate":
        """By default, the most that the scenario can come to."""
        ce_sessions = ce_sessions or most_sessions(scenario)
        workers = workers or expected_workers(scenario)
        each = math.ceil(ce_sessions / workers)
        market = (market_sessions(each, x.declared_mix, x.think_time) for x in pressures(scenario))
        beside_ce = max(market) + MAINTENANCE_SESSIONS
        sessions = ce_sessions + workers * beside_ce
        of_queries = max(
            sum(lane.settings.sessions or 0 for lane in lanes_of(each) if not lane.settings.url)
            for each in pressures(scenario)
        )
        return cls(
            sessions,
            for_pressure=sessions + of_queries + COORDINATOR_CONNECTIONS,
            for_replicas=ce_sessions + COORDINATOR_CONNECTIONS * len(scenario.target.read_url),
            for_load=load_sessions(scenario) + COORDINATOR_CONNECTIONS,
            for_audit=AUDIT_SESSIONS * (len(scenario.target.url) or 1) + COORDINATOR_CONNECTIONS,
            worker_files=each * (1 + bool(scenario.target.read_url))
            + beside_ce
            + math.ceil(of_queries / workers)
            + _OTHER_OPEN_FILES,
            coordinator_files=2 * workers + _OTHER_OPEN_FILES,
        )


def redo_log_bytes(size: int) -> int:
    """The size of the private MariaDB's redo log."""
    return min(max(size // 2**20, 32), 4096) * 2**20
