"""A real window on a real fleet server, whose workers are only messages."""

from contextlib import closing, contextmanager

from attrs import evolve

from coordinator.fleet.journal import Journal
from coordinator.fleet.server import FleetServer
from coordinator.run.result import Circumstances, judged, window_result
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window import WindowActivity
from coordinator.run.window_state import WindowStart
from coordinator.scenario.model import PressureSettings
from shared.base.clock import monotonic
from shared.base.dialect import ServerKind
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionSettings
from shared.db.topology import Topology
from shared.protocol.latency import Histogram
from shared.protocol.messages import Hello, Sync
from shared.protocol.tallies import Interval, TransactionTally
from shared.protocol.window import OrderStream, WindowPlan, WindowStatus
from shared.workload.deck import STANDARD_MIX
from shared.workload.transaction_types import TransactionType
from tests.shared.workload.support import TRIAL, plan_for
from tests.support.receipts import window

ENDPOINT = Endpoint("user", "database")
SESSIONS = SessionSettings(Topology.of_one_server(ServerKind.MYSQL, [ENDPOINT]))
REPLICA = evolve(ENDPOINT, port=3307)
WITH_A_REPLICA = SessionSettings(
    SESSIONS.topology.with_replicas(Topology.of_one_server(SESSIONS.topology.kind, [REPLICA]))
)
PLAN = WindowPlan(
    number=1,
    world=TRIAL,
    profile=plan_for("canonical", TRIAL),
    types=STANDARD_MIX.declarations(),
    sessions=SESSIONS,
    tls_files={},
    warmup_s=0,
    duration_s=60,
    open_loop=False,
    shards=8,
    first_trade_id=1000,
    origin_ms=0,
)
START = WindowStart(8, None, first_token=0, windows_before=0, earlier_windows=0)


@contextmanager
def serving(folder, start=START, **changes):
    """`changes` are to the plan."""
    with closing(Journal(folder / "events.jsonl", "attempt")) as journal:
        server = FleetServer("run", "build", 600, journal, lambda member: None)
        server.activity = WindowActivity(server, evolve(PLAN, **changes), start)
        yield server


def report(fleet_server, worker, latencies_s, final=False):
    """One transaction of ten statements in each second. The worker joins if it is new."""
    intervals = [
        Interval(
            second,
            {
                TransactionType.TRADE_STATUS: TransactionTally(
                    1, 10, latency=Histogram.of([latency_s])
                )
            },
        )
        for second, latency_s in latencies_s.items()
    ]
    status = WindowStatus(
        1, 0, False, final, None, 0, 0, 0, 0, OrderStream().batch(), intervals=intervals
    )
    fleet_server.answer(Hello(worker, "host", 1, "build"), local=True)
    fleet_server.answer(Sync(worker, window=status), local=True)
    fleet_server.tick(monotonic())


def result_of(fleet_server, *parts):
    activity = fleet_server.activity
    given = Circumstances(
        restore=None,
        recovery=None,
        start_check="totals",
        schema=None,
        audit_scope="run",
        server=window().server,
        required_qps=0,
    )
    totals = FleetTotals.of(activity.assignments.all.values(), activity.record)
    result = window_result(activity, totals, given, None, {})
    for part in parts:
        result = part.contribute(result, totals)
    return judged(result, activity, PressureSettings())
