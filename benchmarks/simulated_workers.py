"""Many workers in one process. They send what real ones send, at a given rate, and run no SQL."""

import gc
import heapq
import random
import secrets
import selectors
import sys
from collections import Counter
from itertools import count
from time import process_time

import msgspec
import orjson
import zmq

from coordinator.scenario.derived import profile_of
from coordinator.scenario.model import PressureSettings
from shared.base.build import build_id
from shared.base.clock import monotonic
from shared.protocol import wire
from shared.protocol.keys import Keys, ListenerKind
from shared.protocol.latency import Histogram
from shared.protocol.leases import LeaseKind
from shared.protocol.messages import Finished, Hello, Renew, Sync
from shared.protocol.tallies import Interval, Totals, TransactionTally
from shared.protocol.window import (
    MAINTENANCE_SESSIONS,
    OrderBatch,
    OrderStream,
    Phase,
    WindowPlan,
    WindowStatus,
)
from shared.workload.counters import WorkloadCounter
from shared.workload.deck import STANDARD_MIX
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import TransactionType
from shared.world.sizing import plan_world
from worker.client.lease_client import RESEND_AFTER_S
from worker.emulators.lineage import Lineage

RENEW_EVERY_S = 1.0
DECK_SIZE, WEIGHTS = STANDARD_MIX.deck_size, STANDARD_MIX.weights
ORDERS_A_TOKEN = WEIGHTS[TransactionType.TRADE_ORDER] / DECK_SIZE
_USED_FOR_AN_ORDER = {LeaseKind.TRADE_IDS: 1, LeaseKind.CE_TOKENS: 1 / ORDERS_A_TOKEN}


class Reports:
    """A second's histograms and the totals, as large as a real worker's. They are made once."""

    def __init__(self, world_bytes, orders_a_second):
        world, draw = plan_world(world_bytes, 1), random.Random(1)
        lineage = Lineage(world, profile_of(PressureSettings(), world), STANDARD_MIX)
        weights = {**WEIGHTS, TransactionType.TRADE_RESULT: 100, TransactionType.MARKET_FEED: 10}
        by_type = {}
        for kind, weight in weights.items():
            done = round(orders_a_second * weight / WEIGHTS[TransactionType.TRADE_ORDER])
            latency = Histogram.of([draw.lognormvariate(-5.5, 0.6) for _ in range(done)])
            by_type[kind] = TransactionTally(done, 13 * done, latency=latency)
        for token in range(5 * DECK_SIZE):
            lineage.request(token, 0)
        statements = dict.fromkeys(STATEMENT_IDS, (10**6, 10**7))
        totals = Totals(
            dict.fromkeys(WorkloadCounter, 10**6), {}, statements, observed=lineage.observed()
        )
        self.by_type, self.totals = msgspec.Raw(wire.to_text(by_type)), wire.to_text(totals)
        self.securities = [draw.randrange(world.securities) for _ in range(2**16)]


class Line:
    """One socket, with one request under way at a time."""

    def __init__(self, crowd, on_reply):
        self.socket = socket = crowd.context.socket(zmq.DEALER)
        socket.linger, socket.heartbeat_ivl, socket.heartbeat_timeout = 0, 1000, 5000
        socket.curve_secretkey, socket.curve_publickey, socket.curve_serverkey = crowd.keys
        socket.connect(crowd.address)
        crowd.selector.register(socket.FD, selectors.EVENT_READ, self)
        self.sent_s, self._serial, self._on_reply = None, 0, on_reply

    def send(self, message):
        self._serial += 1
        self.sent_s = monotonic()
        self.socket.send(wire.encode(self._serial, message))
        self.read()  # The descriptor signals edges, and a send may swallow one.

    def read(self):
        while self.socket.get(zmq.EVENTS) & int(zmq.POLLIN):
            _, name, serial, fields = orjson.loads(self.socket.recv())
            if serial == self._serial:
                sent_s, self.sent_s = self.sent_s, None
                self._on_reply(name, fields, sent_s)


class Worker:
    def __init__(self, crowd):
        self._crowd, self._key = crowd, secrets.token_hex(8)
        self._work, self._renewals = Line(crowd, self._obey), Line(crowd, self._renewed)
        self._stream = OrderStream()
        self._control, self._leases, self._finished = None, [], []
        # Workers begin at different points of their first ranges, so they don't all ask at once.
        self._used = dict.fromkeys(_USED_FOR_AN_ORDER, 0.0)
        self._head_start = crowd.draw.random()
        self._owed, self._ordered_s, self._next_second = 0.0, None, None
        self._renewals.send(Hello(self._key, "simulated", 0, crowd.build))

    def _renewed(self, name, _, sent_s):
        crowd = self._crowd
        if name == "Welcome":
            crowd.at(monotonic() + crowd.draw.random() / 4, self._sync)
        if name in ("Welcome", "Renewed"):
            crowd.note("renewal", sent_s)
            pause_s = RENEW_EVERY_S * (crowd.draw.random() if name == "Welcome" else 1)
            crowd.at(monotonic() + pause_s, self._renew)
        else:
            crowd.present.discard(self)

    def _renew(self):
        self._renewals.send(Renew(self._key, 0.0, process_time(), 2**27))

    def _sync(self):
        status = self._control and self._status(monotonic())
        self._work.send(Sync(self._key, self._finished, window=status))

    def _obey(self, name, directive, sent_s):
        crowd = self._crowd
        if name != "Directive":
            crowd.present.discard(self)
            return
        crowd.note("grant" if self._finished else "sync", sent_s)
        self._finished, self._leases = [], directive["leases"]
        if control := directive["window"]:
            self._control = control
            crowd.learn(control)
            if control["next_second"] is not None:
                self._next_second = control["next_second"]
            crowd.count("received", self._stream.take(OrderBatch(**control["orders"])))
        crowd.at(sent_s + directive["sync_every_s"], self._sync)

    def _status(self, now_s):
        crowd, control = self._crowd, self._control
        intervals = []
        if crowd.zero_s is not None and now_s >= crowd.zero_s:
            self._order(min(now_s, crowd.zero_s + crowd.plan.end_s))
            if self._next_second is None:
                self._next_second = crowd.plan.second_of(0)
            closed = range(self._next_second, crowd.plan.second_of(now_s - crowd.zero_s))
            intervals = [
                Interval(second, crowd.reports.by_type if second < crowd.plan.seconds else {})
                for second in closed
            ]
        for lease in self._leases:
            if lease["kind"] == LeaseKind.DM_STEP:
                self._finished.append(Finished(lease["epoch"], 1))
        share = control["share"]
        return WindowStatus(
            number=crowd.plan.number,
            version=control["version"],
            quiet=control["phase"] >= Phase.DRAIN,
            final=False,
            fatal=None,
            sessions=share["customer_sessions"] + share["market_sessions"] + MAINTENANCE_SESSIONS,
            backlog=0,
            overdue_s=0.0,
            unknown_commits=0,
            orders=self._stream.batch(),
            intervals=intervals,
            totals=crowd.reports.totals if intervals else None,
        )

    def _order(self, now_s):
        """The orders since the last call, as far as the leases in hand and the market allow."""
        crowd = self._crowd
        since_s, self._ordered_s = now_s - (self._ordered_s or now_s), now_s
        held = {kind: [x for x in self._leases if x["kind"] == kind] for kind in self._used}
        if self._control["hold"] or self._control["phase"] > Phase.PRESSURE:
            return
        self._owed += since_s * crowd.orders_a_second
        orders, self._owed = int(self._owed), self._owed % 1
        for kind, leases in held.items():
            if leases and not self._used[kind]:
                self._used[kind] = self._head_start * _size(leases[0])
            left = sum(map(_size, leases)) - self._used[kind]
            orders = min(orders, int(left / _USED_FOR_AN_ORDER[kind]))
        for kind, leases in held.items():
            self._used[kind] += orders * _USED_FOR_AN_ORDER[kind]
            for lease in leases:
                if self._used[kind] < _size(lease):
                    break
                self._used[kind] -= _size(lease)
                self._finished.append(Finished(lease["epoch"], _size(lease)))
        first = crowd.draw.randrange(len(crowd.reports.securities) - orders)
        securities = crowd.reports.securities[first : first + orders]
        made = [f"{security} {next(crowd.ids)} TMB 400 2512 0" for security in securities]
        self._stream.unacknowledged += made
        crowd.count("sent", made)


def _size(lease):
    return lease["stop"] - lease["start"]


class Crowd:
    def __init__(self, address, world_bytes, workers, orders_a_second, place):
        self.address, self.orders_a_second, self.build = address, orders_a_second, build_id()
        keys = Keys.for_listener(ListenerKind.FLEET)
        self.keys = keys.client_secret, keys.client_public, zmq.curve_public(keys.server_secret)
        self.context, self.selector = zmq.Context(), selectors.DefaultSelector()
        self.context.max_sockets = 2 * workers + 16
        self.draw, self.ids = random.Random(place), count((place + 1) * 10**12)
        self.reports = Reports(world_bytes, orders_a_second)
        self.plan = self.zero_s = None
        self.counts, self.latencies = Counter(), {"grant": [], "sync": [], "renewal": []}
        self._timers, self._turn = [], count()
        self.present = {Worker(self) for _ in range(workers)}

    def learn(self, control):
        if self.plan is None:
            self.plan = wire.structure(control["plan"], WindowPlan)
        self.zero_s = control["zero_s"]  # One host, so one monotonic clock.

    def is_measured(self, at_s):
        return bool(self.zero_s) and self.plan.warmup_s <= at_s - self.zero_s < self.plan.end_s

    def note(self, kind, sent_s):
        if self.is_measured(sent_s):
            self.latencies[kind].append(waited_s := monotonic() - sent_s)
            self.counts["too_late"] += waited_s > RESEND_AFTER_S

    def count(self, what, orders):
        self.counts[what] += len(orders)
        self.counts[f"{what}_hashes"] += sum(map(hash, orders))
        self.counts[f"{what}_in_window"] += len(orders) * self.is_measured(monotonic())

    def at(self, due_s, action):
        heapq.heappush(self._timers, (due_s, next(self._turn), action))

    def run(self):
        timers = self._timers
        while self.present:
            for key, _ in self.selector.select(timers[0][0] - monotonic() if timers else 1):
                key.data.read()
            # One at a time, so that no reply waits here and passes for the coordinator's delay.
            if timers and timers[0][0] <= monotonic():
                heapq.heappop(timers)[2]()


def main(address, world_bytes, workers, orders_a_second, place):
    gc.disable()  # Its pauses would pass for the coordinator's.
    crowd = Crowd(address, int(world_bytes), int(workers), float(orders_a_second), int(place))
    crowd.run()
    counts = {name: str(value) for name, value in crowd.counts.items()}
    print(orjson.dumps({"counts": counts, "latencies": crowd.latencies}).decode(), flush=True)
    crowd.context.destroy()


if __name__ == "__main__":
    main(*sys.argv[1:])
