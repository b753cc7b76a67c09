"""Snapshots of a real fleet server, whose workers are only messages, and a made-up window."""

import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.attempt.folder import runtime_for
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.observation import MEANS, PEAKS, TOTALS
from coordinator.evidence.snapshot import LATENCY_BOUNDS_S, FleetSnapshot
from coordinator.fleet.journal import Journal
from coordinator.fleet.ledger import Ask, Expel, Offer, Open
from coordinator.fleet.listeners import Listeners, monitor_socket
from coordinator.fleet.server import FleetServer
from coordinator.fleet.snapshot import take_snapshot
from shared.protocol.keys import ListenerKind
from shared.protocol.leases import LeaseKind
from shared.protocol.messages import Hello, View, Watch
from shared.protocol.wire import from_text, to_text
from shared.workload.transaction_types import TransactionType

HOSTILE = "</title><script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp;{{ 7 }}"
FIRST_TRADE_ID = 200_100_000_000_000


class Scene:
    def __init__(self, journal, stage, name):
        self.server = FleetServer(stage, "build", 600, journal, fence=lambda member: None)
        self.console = Console()
        attempt = SimpleNamespace(name=name, id="0123456789abcdef")
        self.findings = FindingLog(self.console)
        self._env = SimpleNamespace(attempt=attempt, console=self.console, findings=self.findings)
        self.server.apply(Open(LeaseKind.CE_TOKENS, 0))
        self.server.apply(Open(LeaseKind.TRADE_IDS, FIRST_TRADE_ID))
        self.server.apply(Offer(LeaseKind.MEE_SHARD, [range(n, n + 1) for n in range(2000)]))

    def join(self, host="db-driver"):
        number = len(self.server.members) + 1
        worker = self.server.answer(
            Hello(f"key{number}", host, 4000 + number, "build"), local=False
        )
        member = self.server.members[worker.worker]
        member.cpu_percent, member.memory_bytes, member.sessions = 87.0, 150 * 2**20, 11
        self.server.apply(Ask(member.id, LeaseKind.MEE_SHARD))
        self.server.apply(Ask(member.id, LeaseKind.CE_TOKENS, 890))
        self.server.apply(Ask(member.id, LeaseKind.TRADE_IDS, 1000))

    def expel(self, worker):
        self.server.apply(Expel(worker, "silent for 10 s"))

    def fence(self, worker):
        self.server.fenced(self.server.members[worker])

    def snapshot(self, **fields):
        """As it crosses the wire."""
        run = "0001" if self.server.stage == "run" else None
        taken = take_snapshot(self.server, self._env, run, {"junk": 0}, None)
        return from_text(to_text(document_of(taken) | fields), dict)

    def typed_snapshot(self, **fields):
        return decode(self.snapshot(**fields), FleetSnapshot)


@contextmanager
def scene(folder, workers=2, stage="run", name="trial"):
    with closing(Journal(folder / f"{stage}.jsonl", "attempt")) as journal:
        made = Scene(journal, stage, name)
        for _ in range(workers):
            made.join()
        yield made


def second(number, **fields):
    figures = {"statements": 12_345, "transactions": 890, "outage": False}
    figures |= {"retries": 0, "errors": 0, "workers": 2, "backlog": 7, "cpu_s": 1.74}
    figures |= {"in_flight": 8, "oldest_in_flight_ms": 12.5, "held_back": False}
    return {"second": number, **figures, "p50_ms": 1.5, "p99_ms": 23.4, "max_ms": 99.0} | fields


def server_second(**fields):
    figures = dict.fromkeys((*TOTALS, *MEANS, *PEAKS), 0) | {"own_running": 6, "rows_read": 900}
    figures |= {"longest_statement": None, "long_statements": [], "blocker": None, "others": []}
    figures["wait_events"] = {}
    return {"window": 1, "second": 41, "address": "db:3306", "seconds": 1} | figures | fields


def window(**fields):
    tally = {"count": 10, "statements": 140, "retries": 0, "errors": 0, "p50_ms": 1, "p99_ms": 2}
    within = [0 if bound < 0.001 else 6 if bound < 0.002 else 10 for bound in LATENCY_BOUNDS_S]
    tally["latency"] = {"count": 10, "total_s": 0.014, "within": within}
    return {
        "number": 1,
        "phase": "measure",
        "elapsed_s": 72.5,
        "warmup_s": 30,
        "duration_s": 180,
        "measuring_at_s": 40,
        "concurrency": 16,
        "mee": {"backlog": 7, "overdue_s": 0, "holding_back": False, "orders_routed": 4321},
        "dm": {"next_step": 3, "acknowledged": 3},
        "down": [],
        "paused": False,
        "workers": {},
        "stalls": [],
        "lost_workers": [],
        "measured": {kind.value: tally for kind in TransactionType},
        "overall": None,
        "servers": [server_second()],
        "seconds": [second(number) for number in range(-30, 42)],
    } | fields


@contextmanager
def answering(address, snapshot):
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            for ready in listeners.wait(0.05):
                listeners.answer(ready, lambda: None)

    with closing(Listeners()) as listeners:
        listeners.listen(address, ListenerKind.MONITOR, Watch, lambda _: View(snapshot))
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def stage_on(root, snapshot):
    with runtime_for(SimpleNamespace(root=root)):
        runtime = (root / "data/runtime").read_text()
        with answering(monitor_socket(runtime), snapshot):
            yield
