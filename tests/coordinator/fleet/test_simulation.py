"""The ledger among model workers, over a network that loses, delays and doubles messages.

The judge is the world: what was really used, and whose sessions could really still act.
"""

import heapq
import random
from collections import Counter
from itertools import count

import pytest

from coordinator.fleet.ledger import (
    Ask,
    EffectKind,
    Fenced,
    Finish,
    Join,
    Leave,
    Ledger,
    Offer,
    Open,
    Renewal,
    Tick,
)
from shared.protocol.leases import NEVER_REISSUED, LeaseKind

TTL_S, STEP_S, FAULTS_END_S, GIVE_UP_S = 3.0, 0.5, 15.0, 90.0
UNITS, SHARDS, DM_STEPS = 8, 4, 12
KINDS = (LeaseKind.GENERATION, LeaseKind.MEE_SHARD, LeaseKind.CE_TOKENS, LeaseKind.DM_STEP)


class Worker:
    def __init__(self, name):
        self.name = name
        self.valid_until_s = None  # Until it is welcomed.
        self.leases, self.finished = {}, {}
        self.frozen_until_s = self.cut_off_until_s = 0.0
        self.alive = self.has_sessions = True


class Simulation:
    def __init__(self, seed, ledger):
        self.random, self.ledger = random.Random(seed), ledger
        self.now_s, self.agenda, self.order = 0.0, [], count()
        self.workers = {}
        self.used, self.units_done, self.faults = Counter(), set(), Counter()
        for event in (
            Offer(LeaseKind.GENERATION, [range(n, n + 1) for n in range(UNITS)]),
            Offer(LeaseKind.MEE_SHARD, [range(n, n + 1) for n in range(SHARDS)]),
            Open(LeaseKind.CE_TOKENS, 0),
            Open(LeaseKind.DM_STEP, 0),
        ):
            ledger.step(event, 0)
        for _ in range(self.random.randint(2, 4)):
            self.hire()
        self.later(0, self.tick)

    def run(self):
        while not (self.now_s > FAULTS_END_S and self.has_finished()):
            self.now_s, _, action, arguments = heapq.heappop(self.agenda)
            assert self.now_s < GIVE_UP_S, "no progress"
            action(*arguments)

    def has_finished(self):
        steps = sum(kind is LeaseKind.DM_STEP for kind, _ in self.used)
        owned = not self.ledger.waiting[LeaseKind.MEE_SHARD] and not self.ledger.is_fencing
        return len(self.units_done) == UNITS and steps >= DM_STEPS and owned

    def later(self, delay_s, action, *arguments):
        heapq.heappush(self.agenda, (self.now_s + delay_s, next(self.order), action, arguments))

    def fault(self, name, chance):
        happens = self.now_s < FAULTS_END_S and self.random.random() < chance
        self.faults[name] += happens
        return happens

    def transmit(self, worker, action, *arguments):
        if self.now_s >= worker.cut_off_until_s and not self.fault("loss", 0.15):
            for _ in range(1 + self.fault("duplicate", 0.1)):
                longest_s = 2 * TTL_S if self.fault("delay", 0.1) else 0.05
                self.later(self.random.uniform(0, longest_s), action, worker, *arguments)

    def hire(self):
        worker = Worker(f"w{len(self.workers)}")
        self.workers[worker.name] = worker
        self.later(self.random.uniform(0, STEP_S), self.work, worker)

    def tick(self):
        self.apply(Tick())
        self.later(STEP_S, self.tick)

    def apply(self, event):
        for effect in self.ledger.step(event, self.now_s):
            worker, lease = self.workers[effect.worker], effect.lease
            if effect.kind is EffectKind.EXPELLED:
                self.later(self.random.uniform(0, 2), self.fence, worker)
            elif effect.kind is EffectKind.FINISHED and lease.kind is LeaseKind.GENERATION:
                assert lease.start not in self.units_done, "a unit was accepted twice"
                self.units_done.add(lease.start)
            elif effect.kind is EffectKind.GRANTED:
                self.check_exclusive(lease)

    def check_exclusive(self, lease):
        for other in self.workers.values():
            for held in other.leases.values() if other.has_sessions else ():
                same = held.start == lease.start or lease.kind is LeaseKind.DM_STEP
                assert not (held.kind is lease.kind and same), "two could act on one range"

    def fence(self, worker):
        assert (worker.valid_until_s or 0) <= self.now_s, "fenced while it trusted its lease"
        worker.has_sessions = False
        self.apply(Fenced(worker.name))

    def on_sync(self, worker, asked_s, finished, leaving):
        name = worker.name
        for event in (Join(name), Renewal(name), *(Finish(name, *each) for each in finished)):
            self.apply(event)
        if leaving:
            self.apply(Leave(name))
        for kind in KINDS:
            if kind is LeaseKind.MEE_SHARD or not self.ledger.leases_of(name, kind):
                self.apply(Ask(name, kind, 10 if kind is LeaseKind.CE_TOKENS else 1))
        if name in self.ledger.deadlines:
            self.transmit(worker, self.answer, asked_s, list(self.ledger.held[name].values()))

    def answer(self, worker, asked_s, leases):
        lapsed = worker.valid_until_s is not None and self.now_s >= worker.valid_until_s
        if worker.alive and not lapsed and self.now_s >= worker.frozen_until_s:
            worker.valid_until_s = max(worker.valid_until_s or 0, asked_s + TTL_S)
            worker.leases |= {x.epoch: x for x in leases if x.epoch not in worker.finished}

    def work(self, worker):
        if self.fault("freeze", 0.03):
            worker.frozen_until_s = self.now_s + self.random.uniform(0, 3 * TTL_S)
        if self.fault("partition", 0.03):
            worker.cut_off_until_s = self.now_s + self.random.uniform(0, 3 * TTL_S)
        if self.now_s < worker.frozen_until_s:
            return self.later(STEP_S, self.work, worker)
        lapsed = worker.valid_until_s is not None and self.now_s >= worker.valid_until_s
        refused = worker.valid_until_s is None and not worker.has_sessions
        if lapsed or refused or self.fault("crash", 0.02):
            worker.alive = False  # Its last statements live on in the server until the fence.
            return self.hire()
        for lease in list(worker.leases.values()):
            if lease.kind is not LeaseKind.MEE_SHARD and self.random.random() < 0.7:
                self.use(worker, lease)
        leaving = self.fault("leave", 0.02)
        self.transmit(worker, self.on_sync, self.now_s, list(worker.finished.items()), leaving)
        if leaving:
            worker.alive = worker.has_sessions = False
            worker.valid_until_s = 0
            return self.hire()
        return self.later(STEP_S, self.work, worker)

    def use(self, worker, lease):
        if lease.kind in NEVER_REISSUED:
            for number in range(lease.start, lease.stop):
                self.used[lease.kind, number] += 1
                assert self.used[lease.kind, number] == 1, "a number was used twice"
        del worker.leases[lease.epoch]
        worker.finished[lease.epoch] = lease.size


@pytest.mark.full
def test_safety_and_progress_hold_over_a_thousand_fault_schedules():
    faults = Counter()
    for seed in range(1000):
        simulation = Simulation(seed, Ledger(TTL_S))
        try:
            simulation.run()
        except AssertionError as error:
            pytest.fail(f"seed {seed} at {simulation.now_s:.2f} s: {error}")
        faults += simulation.faults
    assert len(faults) == 7
    assert min(faults.values()) > 500


class MovesLeasesBeforeTheFence(Ledger):
    def _expel(self, worker, reason):
        effect = super()._expel(worker, reason)
        self._strip(worker, None)
        return effect


class ReissuesLostTokens(Ledger):
    def _end(self, lease, used):
        if used is None and lease.kind is LeaseKind.CE_TOKENS:
            self.cursors[lease.kind] = lease.start
        return super()._end(lease, used)


class ForgetsLostUnits(Ledger):
    def _end(self, lease, used):
        effect = super()._end(lease, used)
        if effect.kind is EffectKind.REQUEUED:
            self.waiting[lease.kind].popleft()
        return effect


@pytest.mark.parametrize(
    ("ledger", "complaint"),
    [
        (lambda: MovesLeasesBeforeTheFence(TTL_S), "two could act"),
        (lambda: ReissuesLostTokens(TTL_S), "used twice|two could act"),
        (lambda: ForgetsLostUnits(TTL_S), "no progress"),
        (lambda: Ledger(TTL_S / 3), "trusted its lease"),
    ],
)
def test_the_simulation_catches_a_broken_ledger(ledger, complaint):
    with pytest.raises(AssertionError, match=complaint):
        [Simulation(seed, ledger()).run() for seed in range(100)]
