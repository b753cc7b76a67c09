"""Counts each transaction in the second in which it ends."""

import math
from collections import Counter, defaultdict
from time import process_time

from shared.base.redaction import redact
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Interval, TransactionTally
from shared.protocol.window import WindowPlan
from shared.workload.counters import WorkloadCounter
from shared.workload.transaction_types import TransactionType
from worker.sessions.job import Job, JobStatus

DISTINCT_PROBLEMS_KEPT = 20


class Recorder:
    def __init__(self, plan: WindowPlan) -> None:
        self.counters: Counter[WorkloadCounter] = Counter()
        self.in_doubt: Counter[WorkloadCounter] = Counter()
        self.statuses: Counter[str] = Counter()
        self.problems: Counter[str] = Counter()
        self.closed: list[Interval] = []
        self.current = Interval(second=0)
        self._plan = plan
        self._ends_s = math.inf
        self._cpu_s = 0.0
        self._jobs: dict[TransactionType, list[tuple[float, float, int, int]]] = defaultdict(list)

    def start(self, now_s: float) -> None:
        self._cpu_s = process_time()
        self._open(self._plan.second_of(now_s))

    def record(self, job: Job) -> Counter[WorkloadCounter] | None:
        """The counters for the job's effects: the certain ones, those in doubt, or none."""
        if job.ended_s >= self._ends_s:
            self.roll(job.ended_s)
        if job.status is JobStatus.DONE:
            began_s = job.started_s
            if job.due_s is not None:
                # Waiting that was done in the warm-up is not the window's.
                began_s = max(job.due_s, min(began_s, self._plan.warmup_s))
            self._jobs[job.procedure.transaction_type].append(
                (job.ended_s - began_s, job.ended_s - job.started_s, job.statements, job.retries)
            )
            return self.counters
        self.note_problem(job)
        tally = self.current.by_type.setdefault(job.procedure.transaction_type, TransactionTally())
        tally.retries += job.retries
        tally.errors += job.status in (JobStatus.ERROR, JobStatus.BLOCKED)
        return self.in_doubt if job.status is JobStatus.UNKNOWN else None

    def note_problem(self, job: Job) -> None:
        self.statuses[job.status] += 1
        problem = redact(f"{job.status}: {job.procedure.transaction_type}: {job.problem}")[:500]
        # The first blocked statement is the one that a user must see, however many came before.
        first_of_its_kind = self.statuses[job.status] == 1
        room = len(self.problems) < DISTINCT_PROBLEMS_KEPT
        if room or first_of_its_kind or problem in self.problems:
            self.problems[problem] += 1

    def roll(self, now_s: float) -> None:
        while now_s >= self._ends_s:
            self.close_interval()

    def close_interval(self) -> None:
        if self._ends_s == math.inf:
            return
        interval = self.current
        for kind, jobs in self._jobs.items():
            latencies, services, statements, retries = zip(*jobs, strict=True)
            tally = interval.by_type.setdefault(kind, TransactionTally())
            tally.count, tally.statements = len(jobs), sum(statements)
            tally.retries += sum(retries)
            tally.latency = Histogram.of(latencies)
            if self._plan.open_loop:
                tally.service = Histogram.of(services)
        self._jobs.clear()
        before_s, self._cpu_s = self._cpu_s, process_time()
        interval.cpu_s = self._cpu_s - before_s
        self.closed.append(interval)
        self._open(interval.second + 1)

    def _open(self, second: int) -> None:
        self.current = Interval(second)
        self._ends_s = self._plan.end_of(second)
