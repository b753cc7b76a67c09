"""Snapshots of a real hub, whose workers are only messages, and a window made up for it."""

from contextlib import closing, contextmanager
from types import SimpleNamespace

from coordinator.console import Console
from coordinator.fleet.hub import Hub
from coordinator.fleet.journal import Journal
from coordinator.fleet.ledger import Ask, Expel, Offer, Open
from coordinator.fleet.snapshot import take_snapshot
from shared.leases import LeaseKind
from shared.protocol import Hello
from shared.wire import from_text, to_text
from shared.workload.families import Family

FIRST_TRADE_ID = 200_100_000_000_000


class Scene:
    def __init__(self, journal, stage, name):
        self.hub = Hub(stage, "build", 600, journal, fence=lambda member: None)
        self.console = Console()
        attempt = SimpleNamespace(name=name, id="0123456789abcdef")
        folder = SimpleNamespace(name="0001")
        self._context = SimpleNamespace(attempt=attempt, folder=folder, console=self.console)
        self.hub.apply(Open(LeaseKind.CE_TOKENS, 0))
        self.hub.apply(Open(LeaseKind.TRADE_IDS, FIRST_TRADE_ID))
        self.hub.apply(Offer(LeaseKind.MEE_SHARD, [range(n, n + 1) for n in range(2000)]))

    def join(self, host="db-driver"):
        number = len(self.hub.members) + 1
        worker = self.hub.answer(Hello(f"key{number}", host, 4000 + number, "build"), local=False)
        member = self.hub.members[worker.worker]
        member.cpu_percent, member.memory_bytes, member.sessions = 87.0, 150 * 2**20, 11
        self.hub.apply(Ask(member.id, LeaseKind.MEE_SHARD))
        self.hub.apply(Ask(member.id, LeaseKind.CE_TOKENS, 890))
        self.hub.apply(Ask(member.id, LeaseKind.TRADE_IDS, 1000))

    def expel(self, worker):
        self.hub.apply(Expel(worker, "silent for 10 s"))

    def fence(self, worker):
        self.hub.fenced(self.hub.members[worker])

    def snapshot(self, **fields):
        taken = take_snapshot(self.hub, self._context, {"junk": 0})
        return from_text(to_text(taken | {"last_window": None} | fields), dict)


@contextmanager
def scene(folder, workers=2, stage="run", name="trial"):
    with closing(Journal(folder / f"{stage}.jsonl", "attempt")) as journal:
        made = Scene(journal, stage, name)
        for _ in range(workers):
            made.join()
        yield made


def second(number, **fields):
    figures = {"statements": 12_345, "transactions": 890, "outage": False}
    return {"second": number, **figures, "p50_ms": 1.5, "p99_ms": 23.4, "max_ms": 99.0} | fields


def window(**fields):
    tally = {"count": 10, "statements": 140, "retries": 0, "errors": 0, "p50_ms": 1, "p99_ms": 2}
    return {
        "number": 1,
        "phase": "measure",
        "elapsed_s": 72.5,
        "warmup_s": 30,
        "duration_s": 180,
        "concurrency": 16,
        "mee": {"backlog": 7, "overdue_s": 0, "holding_back": False, "orders_routed": 4321},
        "dm": {"next_step": 3, "acknowledged": 3},
        "down": [],
        "lost_workers": [],
        "measured": {family.value: tally for family in Family},
        "overall": None,
        "seconds": [second(number) for number in range(-30, 42)],
    } | fields
