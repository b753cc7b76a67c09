"""Counts each transaction in the second in which it ends, and times it by where it began."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from time import process_time

import numpy as np
import psutil

from shared.base.redaction import redact
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Interval, TransactionTally, pack_commits
from shared.protocol.window import WindowPlan
from shared.workload.counters import WorkloadCounter
from shared.workload.transaction_types import TransactionType
from worker.sessions.job import Job, JobStatus

DISTINCT_PROBLEMS_KEPT = 20
BACKGROUND = (TransactionType.DATA_MAINTENANCE, TransactionType.TRADE_CLEANUP)
_ERRORS = (JobStatus.WRONG_ANSWER, JobStatus.ERROR, JobStatus.BLOCKED)

# When its latency began, when it started and ended, its statements and its retries.
_Timing = tuple[float, float, float, int, int]


class Recorder:
    def __init__(self, plan: WindowPlan) -> None:
        self.counters: Counter[WorkloadCounter] = Counter()
        self.in_doubt: Counter[WorkloadCounter] = Counter()
        self.statuses: Counter[str] = Counter()
        self.problems: Counter[str] = Counter()
        self.commits: list[tuple[int, int, int]] = []  # Of this second: see Commit.
        self.in_flight: Callable[[], list[Job]] = list
        # Told a second's number, and the statements that have just ended in it.
        self.on_second: Callable[[int, int], None] = lambda second, statements: None
        self.closed: list[Interval] = []
        self.current = Interval(second=0)
        self._plan, self._aside = plan, plan.aside
        self._ends_s = math.inf
        self._cpu_s = 0.0
        self._jobs: dict[str, list[_Timing]] = defaultdict(list)
        self._given_up: Counter[str] = Counter()  # Of those in `_jobs`.

    def start(self, now_s: float) -> None:
        self._cpu_s = process_time()
        psutil.cpu_percent()
        self._open(self._plan.second_of(now_s))

    def record(self, job: Job) -> Counter[WorkloadCounter] | None:
        """The counters for the job's effects: the certain ones, those in doubt, or none."""
        if job.ended_s >= self._ends_s:
            self.roll(job.ended_s, job)
        began_s, kind = job.started_s, job.procedure.transaction_type
        if job.due_s is not None:
            # Waiting that was done in the warm-up is not the window's.
            began_s = max(job.due_s, min(began_s, self._plan.warmup_s))
        self._jobs[kind].append((began_s, job.started_s, job.ended_s, job.statements, job.retries))
        if job.status is JobStatus.DONE:
            return self.counters
        self.note_problem(job)
        self._given_up[kind] += 1
        self.current.by_type.setdefault(kind, TransactionTally()).errors += job.status in _ERRORS
        return self.in_doubt if job.status is JobStatus.UNKNOWN else None

    def record_wait(self, job: Job) -> None:
        """For a query that the window's end cut off. Its time so far enters its latency."""
        self.roll(job.ended_s)
        kind = job.procedure.transaction_type
        self._jobs[kind].append((job.started_s, job.started_s, job.ended_s, 0, job.retries))
        self._given_up[kind] += 1

    def record_dropped(self, waits: Mapping[str, Histogram]) -> None:
        for kind, histogram in waits.items():
            self.current.dropped.setdefault(kind, Histogram()).add(histogram)

    def note_problem(self, job: Job) -> None:
        self.statuses[job.status] += 1
        problem = redact(f"{job.status}: {job.procedure.transaction_type}: {job.problem}")[:500]
        # The first of each kind is the one that a user must see, however many came before.
        first_of_its_kind = self.statuses[job.status] == 1
        room = len(self.problems) < DISTINCT_PROBLEMS_KEPT
        if room or first_of_its_kind or problem in self.problems:
            self.problems[problem] += 1

    def roll(self, now_s: float, *just_ended: Job) -> None:
        while now_s >= self._ends_s:
            self.close_interval(*just_ended)

    def close_interval(self, *just_ended: Job) -> None:
        if self._ends_s == math.inf:
            return
        interval = self.current
        for kind, jobs in self._jobs.items():
            tally = interval.by_type.setdefault(kind, TransactionTally())
            tally.count = len(jobs) - self._given_up[kind]
            self._time(jobs, tally, kind)
        self._jobs.clear()
        self._given_up.clear()
        # Data-Maintenance and reports may rightly take long, and no customer waits for them.
        unhurried = (*BACKGROUND, *self._aside)
        ages_s = [
            self._ends_s - job.started_s
            for job in (*self.in_flight(), *just_ended)
            if job.started_s < self._ends_s and job.procedure.transaction_type not in unhurried
        ]
        interval.in_flight, interval.oldest_in_flight_s = len(ages_s), max(ages_s, default=0.0)
        interval.acknowledged, self.commits = pack_commits(self.commits), []
        before_s, self._cpu_s = self._cpu_s, process_time()
        interval.cpu_s = self._cpu_s - before_s
        interval.host_cpu_share = psutil.cpu_percent() / 100
        self.closed.append(interval)
        self._open(interval.second + 1, sum(job.statements for job in just_ended))

    def _time(self, jobs: list[_Timing], tally: TransactionTally, kind: str) -> None:
        began, started, ended, statements, retries = zip(*jobs, strict=True)
        tally.statements, tally.retries = sum(statements), sum(retries)
        began_s, ended_s = np.array(began), np.array(ended)
        latency_s = ended_s - began_s
        inside = (began_s >= self._plan.warmup_s) & (began_s < self._plan.end_s)
        tally.latency = Histogram.of(latency_s[inside])
        if kind not in self._aside:
            self.current.other_latency.add(Histogram.of(latency_s[~inside]))
        if self._plan.open_loop:
            tally.service = Histogram.of((ended_s - np.array(started))[inside])

    def _open(self, second: int, statements: int = 0) -> None:
        self.on_second(second, statements)
        self.current = Interval(second)
        self._ends_s = self._plan.end_of(second)
