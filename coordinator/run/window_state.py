"""All that is known of a window, at any moment of it."""

from collections.abc import Callable

from attrs import Factory, frozen

from coordinator.evidence.events import AnyEvent, WindowOpened
from coordinator.evidence.findings import Finding
from coordinator.evidence.observation import ServerSecond
from coordinator.fleet.ledger import Open
from coordinator.fleet.server import FleetServer
from coordinator.run.shares.assignments import Assignments, Load
from coordinator.run.tallies.measurement import Measurement
from coordinator.run.tallies.outages import Outages
from coordinator.scenario.model import Mode
from coordinator.targets.resource_estimate import SessionRoom
from shared.base.clock import monotonic
from shared.protocol.tallies import Interval
from shared.protocol.window import Phase, WindowPlan


@frozen
class WindowStart:
    """What the coordinator settles for a window, beside the plan that workers are sent."""

    concurrency: int
    rate: float | None
    first_token: int
    windows_before: int  # In the attempt.
    earlier_windows: int  # That have changed the world since its baseline.
    mode: Mode = "fixed"
    room: SessionRoom = Factory(SessionRoom)
    lost: dict[str, str] = Factory(dict)  # The addresses that it does without, and why.

    @property
    def manual(self) -> bool:
        return self.mode == "manual"


class WindowState:
    def __init__(self, server: FleetServer, plan: WindowPlan, start: WindowStart) -> None:
        self.plan, self.start = plan, start
        self.planned_s = plan.duration_s
        self.journal, self.lease_ttl_s = server.journal, server.ledger.ttl_s
        self.phase = Phase.SETUP
        self.zero_s: float | None = None
        self.failures: list[Finding] = []
        self.events: list[AnyEvent] = []  # Changes in the fleet, what they cost, and commands.
        self.done = self.closed_out = self.hold = False
        self.measurement = Measurement(plan)
        self.outages = Outages(server.journal, plan.warmup_s)
        self.writers: list[str] | None = None  # Once they differ from the plan's.
        self.servers: list[ServerSecond] = []  # The observers' latest readings.
        self.on_interval: list[Callable[[Interval], None]] = []  # Called in the fleet's thread.
        server.journal.record(
            WindowOpened(
                window=plan.number,
                concurrency=start.concurrency,
                warmup_s=plan.warmup_s,
                duration_s=plan.duration_s,
                origin_ms=plan.origin_ms,
                first_token=start.first_token,
                first_trade_id=plan.first_trade_id,
                trade_id_stripes=plan.trade_id_stripes,
                shards=plan.shards,
                windows_before=start.windows_before,
                earlier_windows=start.earlier_windows,
                rate=start.rate,
                writes=plan.mix.writes,
            )
        )
        self.record = server.journal.replay.windows[-1]
        for address, reason in start.lost.items():
            self.outages.lasts_throughout(address, reason)
        for kind, first in self.record.next_start.items():
            server.apply(Open(kind, first))
        load = Load(start.concurrency, start.rate)
        self.assignments = Assignments(server, plan, load, start.room)

    def elapsed_s(self) -> float | None:
        return None if self.zero_s is None else monotonic() - self.zero_s

    def reaches(self, second: float) -> bool:
        """For a second that has come: whether neither `finish` nor a failure ended it before."""
        return second < self.plan.duration_s and not self.failures

    def measuring_at_s(self) -> float | None:
        """When measurement starts, on the journal's time line."""
        return None if self.zero_s is None else self.journal.at_s(self.zero_s + self.plan.warmup_s)

    def second(self) -> float | None:
        """Now, in seconds from the start of measurement."""
        elapsed_s = self.elapsed_s()
        return None if elapsed_s is None else round(elapsed_s - self.plan.warmup_s, 3)
