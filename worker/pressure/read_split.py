"""Sends the customers' reads to replicas, and all else to the primary."""

from collections import defaultdict, deque
from collections.abc import Callable

from shared.base.clock import RunClock
from shared.protocol.latency import Histogram
from shared.protocol.tallies import AddressTally
from shared.protocol.window import WindowPlan
from worker.emulators.terminals import Terminals
from worker.sessions.job import Job, JobStatus


class _Queue:
    """Feeds one lane."""

    def __init__(self, finished: Callable[[Job], None]) -> None:
        self.jobs: deque[Job] = deque()
        self._finished = finished

    def next_job(self) -> Job | None:
        return self.jobs.popleft() if self.jobs else None

    def finished(self, job: Job) -> None:
        self._finished(job)


class ReadSplit:
    """Each lane has a session for every customer, so a job waits only during an outage."""

    def __init__(
        self,
        plan: WindowPlan,
        terminals: Terminals,
        clock: RunClock,
        is_a_replica_up: Callable[[], bool],
    ) -> None:
        self.at_primary, self.at_replicas = _Queue(self._finished), _Queue(self._read_ended)
        self._plan, self._terminals, self._clock = plan, terminals, clock
        self._is_a_replica_up = is_a_replica_up
        self._lagging = {each.address for each in plan.sessions.topology.lagging}
        self._missed_at: dict[Job, str] = {}  # The replica whose answer failed a row check.
        self._tallies: dict[str, AddressTally] = defaultdict(AddressTally)
        self._latencies_s: dict[str, list[float]] = defaultdict(list)

    @property
    def waiting(self) -> list[Job]:
        return [*self.at_primary.jobs, *self.at_replicas.jobs]

    def dispatch(self) -> None:
        """Before each round of the engine."""
        reads = self.at_replicas.jobs
        while job := self._terminals.next_job():
            job.started_s = self._clock.elapsed_s()
            if job.due_s is None:
                job.due_s = job.started_s  # Its latency covers a wait here, and a second try.
            (self.at_primary.jobs if job.procedure.writes else reads).append(job)
        if reads and not self._is_a_replica_up():
            self.at_primary.jobs += reads
            reads.clear()

    def close(self) -> None:
        """After the engine, which hands its jobs back as it closes."""
        for queue in (self.at_primary, self.at_replicas):
            while job := queue.next_job():
                job.status, job.problem = JobStatus.ABANDONED, "The sessions were closed."
                job.ended_s = self._clock.elapsed_s()
                self._terminals.finished(job)

    def tallies(self) -> dict[str, AddressTally]:
        for address, latencies_s in self._latencies_s.items():
            histogram = self._tallies[address].latency
            histogram.add(Histogram.of(latencies_s))
            histogram.count()  # It merges the parts.
        self._latencies_s.clear()
        return dict(self._tallies)

    def _read_ended(self, job: Job) -> None:
        """The primary answers for a replica that is lost, or that may be behind."""
        if job.status is JobStatus.WRONG_ANSWER and job.address in self._lagging:
            self._missed_at[job] = job.address
            job.retries += 1
        elif job.status is not JobStatus.ABANDONED:
            return self._finished(job)
        return self.at_primary.jobs.append(job)

    def _finished(self, job: Job) -> None:
        plan, missed_at = self._plan, self._missed_at.pop(job, None)
        if job.status is JobStatus.DONE:
            if missed_at:
                self._tallies[missed_at].stale_reads += 1
            self._tallies[job.address].transactions += plan.warmup_s <= job.ended_s < plan.end_s
        began_s = max(job.due_s or 0, min(job.started_s, plan.warmup_s))
        if plan.warmup_s <= began_s < plan.end_s:
            self._latencies_s[job.address].append(job.ended_s - began_s)
        self._terminals.finished(job)
