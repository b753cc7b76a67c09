"""Counts each transaction in the second in which it ends."""

import math
from collections import Counter, defaultdict
from time import process_time

from shared.facts import Fact
from shared.latency import Histogram
from shared.redaction import redact
from shared.tallies import FamilyTally, Interval
from shared.window import WindowPlan
from shared.workload.families import Family
from worker.sessions.job import Ending, Job

DISTINCT_PROBLEMS_KEPT = 20


class Recorder:
    def __init__(self, plan: WindowPlan) -> None:
        self.facts: Counter[Fact] = Counter()
        self.in_doubt: Counter[Fact] = Counter()
        self.endings: Counter[str] = Counter()
        self.problems: Counter[str] = Counter()
        self.closed: list[Interval] = []
        self.current = Interval(second=0)
        self._plan = plan
        self._ends_s = math.inf
        self._cpu_s = 0.0
        self._jobs: dict[Family, list[tuple[float, float, int, int]]] = defaultdict(list)

    def start(self, now_s: float) -> None:
        self._cpu_s = process_time()
        self._open(self._plan.second_of(now_s))

    def record(self, job: Job) -> Counter[Fact] | None:
        """Where the job's effects are to be counted: as facts, as doubts, or nowhere."""
        if job.ended_s >= self._ends_s:
            self.roll(job.ended_s)
        if job.ending is Ending.DONE:
            began_s = job.started_s
            if job.due_s is not None:
                # Waiting that was done in the warm-up is not the window's.
                began_s = max(job.due_s, min(began_s, self._plan.warmup_s))
            self._jobs[job.procedure.family].append(
                (job.ended_s - began_s, job.ended_s - job.started_s, job.statements, job.retries)
            )
            return self.facts
        self.note_problem(job)
        tally = self.current.families.setdefault(job.procedure.family, FamilyTally())
        tally.retries += job.retries
        tally.errors += job.ending in (Ending.ERROR, Ending.BLOCKED)
        return self.in_doubt if job.ending is Ending.UNKNOWN else None

    def note_problem(self, job: Job) -> None:
        self.endings[job.ending] += 1
        problem = redact(f"{job.ending}: {job.procedure.family}: {job.problem}")[:500]
        # The first blocked statement is the one that a user must see, however many came before.
        first_of_its_kind = self.endings[job.ending] == 1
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
        for family, jobs in self._jobs.items():
            latencies, services, statements, retries = zip(*jobs, strict=True)
            tally = interval.families.setdefault(family, FamilyTally())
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
