"""Feeds the sessions that run queries beside the deck: back to back, or at a rate."""

from collections import Counter

from shared.base.clock import RunClock
from shared.protocol.window import QueryLane, Share, WindowPlan
from shared.world import lcg
from worker.emulators.lineage import Lineage
from worker.emulators.recorder import Recorder
from worker.sessions.job import Job, JobStatus
from worker.transactions.queries import query_procedure

CUT_OFF = "The window ended."
_MOST_MADE_UP_S = 0.1  # A rate is a limit, so starts that were missed long ago are not made up.


class QueryFeeder:
    def __init__(
        self,
        plan: WindowPlan,
        place: int,
        worker: int,
        lineage: Lineage,
        clock: RunClock,
        recorder: Recorder,
    ) -> None:
        """`place` is its lane's, among those of the plan."""
        self.open = False
        self.cut_off: Counter[str] = Counter()
        self.lane: QueryLane = plan.lanes[place]
        self._plan, self._lineage, self._clock, self._recorder = plan, lineage, clock, recorder
        settings, declared = self.lane.settings, {each.name: each for each in plan.types}
        begin = settings.topology.dialect.begin_reading
        self._procedures = [
            query_procedure(each, begin(None if settings.chosen_level else each.isolation))
            for each in map(declared.__getitem__, self.lane.names)
        ]
        self._seed = plan.profile.lineage_seed
        for coordinate in (plan.first_token, worker, place):
            self._seed = lcg.stream(self._seed, lcg.LINEAGE, coordinate)
        self._started = worker  # So that the workers begin with different queries.
        self._gap_s = self._due_s = 0.0
        self._longest_s: dict[str, float] = {}

    def pace(self, share: Share, sessions: int) -> None:
        self.open = not share.paused
        if self.lane.rate and sessions:
            self._gap_s = self.lane.sessions / sessions / self.lane.rate

    def next_job(self) -> Job | None:
        now_s = self._clock.elapsed_s()
        if not (self.open and self._due_s <= now_s < self._plan.end_s):
            return None
        if self._gap_s:
            self._due_s = max(self._due_s, now_s - _MOST_MADE_UP_S) + self._gap_s
        self._started += 1
        procedure = self._procedures[self._started % len(self._procedures)]
        name = procedure.transaction_type
        return Job(procedure, self._lineage.query_values(name, self._seed, self._started, now_s))

    def finished(self, job: Job) -> None:
        name, took_s = job.procedure.transaction_type, job.ended_s - job.started_s
        if job.status is JobStatus.ABANDONED and job.problem == CUT_OFF:
            self.cut_off[name] += 1
            # It would have taken longer still, so it may only make the percentiles worse.
            if took_s > self._longest_s.get(name, took_s):
                self._recorder.record_wait(job)
            return
        self._recorder.record(job)
        if job.started_s >= self._plan.warmup_s:
            self._longest_s[name] = max(took_s, self._longest_s.get(name, 0))
        # After a retry, it is not known when the query that answered was sent.
        if job.status is JobStatus.DONE and job.outcome is not None and not job.retries:
            self._recorder.current.answers.append((job.started_s, job.outcome))
