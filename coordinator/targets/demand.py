"""How much a scenario asks of the server and of this machine."""

import math

from attrs import frozen

from shared.scenario.derived import expected_workers, most_sessions, pressures
from shared.scenario.model import Scenario
from shared.workload.statements import STATEMENT_IDS

_COORDINATOR_CONNECTIONS = 4  # The lock, fencing, counters and one to spare.
_OTHER_OPEN_FILES = 64


@frozen
class Demand:
    ce_sessions: int
    connections: int  # To the server, from the whole fleet.
    prepared_statements: int
    open_files: int  # In the busiest process on this machine.

    @classmethod
    def of(
        cls, scenario: Scenario, ce_sessions: int | None = None, workers: int | None = None
    ) -> "Demand":
        """By default, the most that the scenario can come to."""
        ce_sessions = ce_sessions or most_sessions(scenario)
        workers = workers or expected_workers(scenario)
        each = math.ceil(ce_sessions / workers)
        beside_ce = 1 + max(2, math.ceil(each / 4))  # Chores, and the MEE.
        sessions = ce_sessions + workers * beside_ce
        prepares = any(
            pressure.prepared_statements is not False for pressure in pressures(scenario)
        )
        return cls(
            ce_sessions,
            connections=max(sessions, scenario.prepare.import_threads) + _COORDINATOR_CONNECTIONS,
            prepared_statements=sessions * len(STATEMENT_IDS) if prepares else 0,
            open_files=max(each + beside_ce, 4 * workers) + _OTHER_OPEN_FILES,
        )
