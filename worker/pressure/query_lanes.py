"""A worker's sessions for queries. What they still run as the window ends is cut off."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from threading import Thread

from shared.base.clock import RunClock
from shared.protocol.window import Share, WindowPlan
from shared.workload.counters import WorkloadCounter
from worker.emulators.lineage import Lineage
from worker.emulators.queries import CUT_OFF, QueryFeeder
from worker.emulators.recorder import Recorder
from worker.sessions.engine import Engine

GRACE_S = 1.0  # For quick queries to end by themselves.
log = logging.getLogger(__name__)


class QueryLanes:
    def __init__(
        self,
        plan: WindowPlan,
        worker: int,
        engine: Engine,
        lineage: Lineage,
        clock: RunClock,
        recorder: Recorder,
    ) -> None:
        self.feeders = [
            QueryFeeder(plan, place, worker, lineage, clock, recorder)
            for place in range(len(plan.lanes))
        ]
        for feeder in self.feeders:
            lane = feeder.lane
            engine.add_lane(feeder, lane.settings, worker, follows=not lane.has_own_url)
            if not lane.on_target:
                queries = (x.query for x in plan.types if x.query and x.name in lane.names)
                engine.timer.elsewhere.update(x.id for each in queries for x in each.statements)
        self._engine, self._clock, self._recorder = engine, clock, recorder
        self._notes_fills = any(each.query and each.query.is_analytic for each in plan.types)
        self._fills = 0
        self._cut_at_s = inf
        self._ending: Thread | None = None

    @property
    def is_ending(self) -> bool:
        return bool(self._ending and self._ending.is_alive())

    @property
    def cut_off(self) -> dict[str, int]:
        return dict(sum((feeder.cut_off for feeder in self.feeders), Counter[str]()))

    def resize(self, share: Share) -> None:
        if self._cut_at_s == inf:
            for feeder, sessions in zip(self.feeders, share.query_sessions, strict=False):
                self._engine.resize(feeder, sessions)

    def pace(self, share: Share) -> None:
        for feeder, sessions in zip(self.feeders, share.query_sessions, strict=False):
            feeder.pace(share, sessions)

    def tick(self, now_s: float, closing: bool) -> None:
        if self._notes_fills:
            self._note_fills()
        if closing and self.feeders:
            self._cut_at_s = min(self._cut_at_s, now_s + GRACE_S)
            for feeder in self.feeders:
                feeder.open = False
            if now_s >= self._cut_at_s or not any(map(self._engine.busy, self.feeders)):
                self._cut()

    def close(self) -> None:
        """A server goes on with a query whose client has gone, so this waits until it is ended."""
        self._cut()
        if self._ending:
            self._ending.join()

    def _note_fills(self) -> None:
        fills = self._recorder.counters[WorkloadCounter.RESULTS_FILLED]
        if fills > self._fills:
            now_s = round(self._clock.elapsed_s(), 3)
            self._recorder.current.fills.append((now_s, fills - self._fills))
            self._fills = fills

    def _cut(self) -> None:
        if self.feeders and not self._ending:
            ends = [self._engine.end_lane(feeder, CUT_OFF) for feeder in self.feeders]
            self._ending = Thread(target=_end_all, args=[ends], name="cut off", daemon=True)
            self._ending.start()


def _end_all(ends: Sequence[Callable[[], bool]]) -> None:
    for end in ends:
        if not end():
            log.warning("A query that was cut off could not be proved gone from its server.")
