"""Run jobs through the real session engine."""

import uuid
from collections import deque

from shared.base.clock import RunClock, monotonic
from shared.base.dialect import ServerKind
from shared.db.connections import connect, dialect_at
from shared.db.session_settings import SessionSettings
from shared.db.topology import Topology
from worker.sessions.engine import EventKind, open_engine


def kind_of(endpoint):
    with connect(endpoint) as connection:
        return ServerKind.of(dialect_at(endpoint).version(connection))


class Rig:
    """An engine with one lane, which is fed from a queue."""

    def __init__(self, endpoints, kind, sessions=1, clock=None, **options):
        self.settings = SessionSettings(Topology.of_one_server(kind, endpoints), **options)
        self.tag = uuid.uuid4().hex
        self.engine = open_engine(self.settings, clock or RunClock(0, monotonic()), self.tag, 0)
        self.waiting, self.ended, self.events = deque(), [], []
        self.engine.resize(self, sessions)

    def next_job(self):
        return self.waiting.popleft() if self.waiting else None

    def finished(self, job):
        self.ended.append(job)

    def until(self, condition, timeout_s=90):
        deadline = monotonic() + timeout_s
        while not condition():
            assert monotonic() < deadline, self.events
            self.engine.offer()
            self.engine.poll(0.02)
            self.events += self.engine.take_events()

    def until_connected(self, sessions=1):
        self.until(lambda: self.engine.connected(self) == sessions)

    def idle_for(self, seconds):
        end = monotonic() + seconds
        self.until(lambda: monotonic() > end)

    def run_all(self, jobs):
        jobs = list(jobs)
        self.waiting += jobs
        self.drain()
        return jobs

    def run(self, job):
        return self.run_all([job])[0]

    def drain(self):
        self.until(lambda: not self.waiting and not self.engine.busy(self))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.engine.close()


def fatal_problem(rig):
    with rig:
        rig.until(lambda: rig.events)
        rig.idle_for(0.05)
        assert [event.kind for event in rig.events] == [EventKind.FATAL]
        assert rig.engine.connected(rig) == 0
        return rig.events[0].problem
