"""What one session says to carry out a job: trips, row checks, commit, rollback and retry.

There is no I/O here. `carry_out` yields trips and pauses, and is sent the results or thrown the
fault, so both transports follow the same rules.
"""

import random
from collections.abc import Generator, Sequence
from typing import Any

from shared.base.clock import monotonic
from shared.db.errors import Fault
from shared.workload.statements import OBSERVER, is_of_query
from shared.workload.transaction_types import Isolation
from worker.sessions.channel import Channel, Level, control
from worker.sessions.faults import (
    NOT_COMMITTED,
    PASSING_AT_COMMIT,
    UNABLE,
    CannotWork,
    NotRolledBack,
    Outage,
    ServerError,
    TimingRefused,
    Unusable,
)
from worker.sessions.job import Job, JobStatus
from worker.sessions.statement_timer import SampledTrip, StatementTimer
from worker.transactions.statement import (
    ROLLBACK,
    Call,
    Clock,
    RowCheckFailed,
    Statement,
    Transaction,
)

MAX_RETRIES = 10
UNAVAILABLE_PATIENCE_S = 30.0  # A cluster may take longer to fail over than the retries last.
FIRST_PAUSE_S = 0.002
LONGEST_PAUSE_S = 0.25

Step = Sequence[Call] | float  # A trip, or a pause in seconds.
Executed = list[tuple[str, int]]  # A statement's id and its rows, for each execution.


COMMIT_TRIP = (control("COMMIT"),)
ROLLBACK_TRIP = (control("ROLLBACK"),)
_READ_COMMITTED = Isolation.READ_COMMITTED
_DONE = JobStatus.DONE


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """Doubles, with jitter, so that sessions that failed together don't return together."""
    return random.uniform(0.5, 1) * min(longest_s, first_s * 2.0 ** min(failures, 30))


class TransactionRunner:
    def __init__(
        self, clock: Clock, batch: bool, executions: Executed, timer: StatementTimer
    ) -> None:
        self._timer = timer
        self._channel: Channel
        self._clock = clock
        self._batch = batch
        self._executions = executions
        self.in_doubt: Executed | None = None  # The work of a COMMIT that has had no answer.
        # False on another server than the one that was sent that COMMIT: it may yet arrive here.
        self.sees_all_commits = True
        self._commit_rejection: ServerError | None = None  # The verdict, if it did not land.
        self._turned_away_s: float | None = None  # When this job first met an unavailable server.
        self._may_lack_standby = False  # That COMMIT may have been cut off in its wait for one.

    @property
    def is_turned_away(self) -> bool:
        """Whether the server has lately told this job that it is unavailable."""
        since_s = self._turned_away_s
        return since_s is not None and monotonic() - since_s < UNAVAILABLE_PATIENCE_S

    def _note(self, fault: Exception) -> None:
        if isinstance(fault, ServerError) and fault.fault is Fault.UNAVAILABLE:
            self._turned_away_s = self._turned_away_s or monotonic()

    def reconnected(self, channel: Channel) -> None:
        self._may_lack_standby = self.in_doubt is not None and (
            self._may_lack_standby or self._channel.awaits_standby or channel.awaits_standby
        )
        self._channel = channel

    def carry_out(self, job: Job) -> Generator[Step, Any, None]:
        """Run the job to its end. After an Outage, call again once the old session is gone."""
        procedure = job.procedure
        explicit = procedure.writes or procedure.isolation is not _READ_COMMITTED
        level = procedure.isolation if explicit else None
        while True:
            try:
                if self.in_doubt is not None and (yield from self._settle(job)):
                    return
                if job.retries > MAX_RETRIES + job.spared and not self.is_turned_away:
                    job.retries = MAX_RETRIES + job.spared
                    return self.give_up(job, JobStatus.ERROR, f"Retries used up. {job.problem}")
                executed: Executed = []
                transaction = procedure.run(job.request, self._clock)
                outcome = yield from self._converse(transaction, level, executed)
                if outcome is ROLLBACK:
                    yield ROLLBACK_TRIP
                elif explicit:
                    job.outcome = outcome
                    self.in_doubt = executed if procedure.writes else None
                    yield from self._commit()
                job.outcome = outcome
                return self._count(job, executed)
            except Outage:
                raise
            except Exception as error:
                fault = error if procedure.writes else _of_reader(error)
            self._note(fault)
            if not (yield from self._undo(job, fault)):
                return
            yield backoff_s(job.retries, FIRST_PAUSE_S, LONGEST_PAUSE_S)

    def _undo(self, job: Job, fault: Exception) -> Generator[Step, Any, bool]:
        """Roll back after a fault. True if the job is to be tried again, and else it is over."""
        _require_able(fault)
        rejection = None
        try:
            yield ROLLBACK_TRIP
        except Outage:
            raise
        except Exception as error:
            _require_able(error)
            rejection = error
        if not _worth_retrying(fault):
            self.give_up(job, *_verdict(fault))
        elif self.in_doubt is not None and job.retries >= MAX_RETRIES + job.spared:
            self.give_up(job, JobStatus.UNKNOWN, str(fault))
        elif rejection:
            job.retries += self.in_doubt is not None  # `interrupted` counts the other retries.
            raise Outage(str(rejection))
        else:
            job.problem = str(fault)
            job.retries += 1
            if isinstance(fault, ServerError) and fault.fault is Fault.CONFLICT:
                job.spared = min(job.spared + 1, self._channel.spare_conflicts)
            return True
        if rejection:
            raise NotRolledBack(str(rejection))
        return False

    def interrupted(self, job: Job, outage: Outage) -> None:
        job.problem = str(outage)
        if self.in_doubt is None:
            job.retries += 1

    def give_up(self, job: Job, status: JobStatus, problem: str) -> None:
        """Whatever the cause, a job whose COMMIT is still in doubt ends as unknown."""
        if self.in_doubt is None:
            job.outcome = None
        else:
            status, self.in_doubt = JobStatus.UNKNOWN, None
        job.status, job.problem, self._turned_away_s = status, problem, None

    def _converse(
        self, transaction: Transaction[Any], level: Level, executed: Executed
    ) -> Generator[Step, Any, Any]:
        """Carry a transaction's trips, and check their rows. No level means autocommit."""
        results: Any = None
        timer = self._timer
        calls: Sequence[Call] = ()
        is_open = level in self._channel.ready_for
        while True:
            try:
                calls = transaction.send(results)
            except StopIteration as stop:
                return stop.value
            except RowCheckFailed as wrong:
                raise RowCheckFailed(f"{', '.join(statement_ids(calls))}: {wrong}") from None
            if not calls:
                results = []
                continue
            if timer.measuring and timer.is_due(calls[0][0]):
                results = yield from self._timed(calls, level, is_open)
                is_open = True
            elif not is_open:
                results = yield from self._open(level, calls)
                is_open = True
            elif self._batch:
                results = yield calls
            else:
                results = yield from self._send(calls)
            for (statement, _), result in zip(calls, results, strict=True):
                rows = len(result) if statement.reads else result
                if not statement.fewest <= rows <= statement.most:
                    raise RowCheckFailed(_wrong_rows(statement, rows))
                if statement.counted:
                    executed.append((statement.id, rows))

    def _timed(
        self, calls: Sequence[Call], level: Level, is_open: bool
    ) -> Generator[Step, Any, list[Any]]:
        if not self._batch:
            return (yield from self._timed_singly(calls, level, is_open))
        trip, sent_s = SampledTrip.of(calls), monotonic()
        try:
            sent = trip.with_readings(self._timer.clock)
            results = (yield sent) if is_open else (yield from self._open(level, sent))
        except ServerError as error:
            if error.statement_id != OBSERVER or error.is_passing:
                raise
            _require_able(error)
            self._timer.give_up()
            raise TimingRefused(str(error)) from error
        results, of_clock = trip.take_apart(results)
        self._timer.read(trip, of_clock, monotonic() - sent_s if is_open else None)
        return results

    def _timed_singly(
        self, calls: Sequence[Call], level: Level, is_open: bool
    ) -> Generator[Step, Any, list[Any]]:
        if not is_open:
            yield from self._open(level, ())
        results, waits_s = [], []
        for call in calls:
            sent_s = monotonic()
            results += yield (call,)
            waits_s.append(monotonic() - sent_s)
        self._timer.waited(SampledTrip(calls, 0, len(calls)), waits_s)
        return results

    def _open(self, level: Level, calls: Sequence[Call]) -> Generator[Step, Any, list[Any]]:
        """Send a transaction's first trip, behind what the channel needs to open it."""
        ahead, along = self._channel.opening(level, calls)
        if ahead:
            yield from self._send(ahead)
        results = yield from self._send([*along, *calls])
        self._channel.opened()
        return results[len(along) :]

    def _send(self, calls: Sequence[Call]) -> Generator[Step, Any, list[Any]]:
        results = []
        for trip in [calls] if self._batch else [(call,) for call in calls]:
            results += yield trip
        return results

    def _commit(self) -> Generator[Step, Any, None]:
        sent_s, self._commit_rejection = monotonic(), None
        try:
            yield COMMIT_TRIP
        except ServerError as error:
            if self.in_doubt is None or error.fault in NOT_COMMITTED:
                self.in_doubt = None
                raise
            self._note(error)
            if error.fault not in PASSING_AT_COMMIT:
                self._commit_rejection = error
            raise Outage(str(error)) from error
        if self._timer.measuring:
            self._timer.committed(monotonic() - sent_s, wrote=self.in_doubt is not None)

    def _settle(self, job: Job) -> Generator[Step, Any, bool]:
        """Look whether the COMMIT in doubt landed. False if it did not, and the job must rerun."""
        landed = None
        if commit_probe := job.procedure.commit_probe:
            landed = yield from self._converse(
                commit_probe(job.request, job.outcome), _READ_COMMITTED, []
            )
            yield ROLLBACK_TRIP
        if landed is None or not (landed or self.sees_all_commits):
            self.give_up(
                job, JobStatus.UNKNOWN, f"Nothing can tell if COMMIT landed. {job.problem}"
            )
        elif landed and self.sees_all_commits and self._may_lack_standby:
            problem = "COMMIT landed on the primary, but no standby is known to have it."
            self.give_up(job, JobStatus.UNKNOWN, f"{problem} {job.problem}")
        elif landed:
            self._count(job, self.in_doubt or [])
        elif self._commit_rejection:
            self.in_doubt = None
            self.give_up(job, *_verdict(self._commit_rejection))
        else:
            self.in_doubt = None
            job.retries += 1
            return False
        return True

    def _count(self, job: Job, executed: Executed) -> None:
        self.in_doubt = self._turned_away_s = None
        self._executions += executed
        job.status, job.statements, job.problem = _DONE, len(executed), ""


def statement_ids(calls: Sequence[Call]) -> tuple[str, ...]:
    """Without the settings that go ahead of a trip, unless there is nothing else."""
    statements = dict.fromkeys(statement for statement, _ in calls)
    return tuple(x.id for x in statements if x.counted) or tuple(x.id for x in statements)


def _require_able(fault: Exception) -> None:
    """A server that can do no work gets no ROLLBACK: the session hangs up, which undoes all."""
    if isinstance(fault, ServerError) and fault.fault in UNABLE:
        raise CannotWork(str(fault))


def _of_reader(fault: Exception) -> Exception:
    """It is the query's own transaction that is read-only, and not the server."""
    if not isinstance(fault, ServerError):
        return fault
    if fault.fault is Fault.READ_ONLY and is_of_query(fault.statement_id):
        return Unusable(f"{fault} If it is meant to write, give the query writes = true.")
    return fault


def _worth_retrying(fault: Exception) -> bool:
    return fault.is_passing if isinstance(fault, ServerError) else isinstance(fault, TimingRefused)


def _verdict(fault: Exception) -> tuple[JobStatus, str]:
    if isinstance(fault, RowCheckFailed):
        return JobStatus.WRONG_ANSWER, str(fault)
    if isinstance(fault, ServerError | Unusable):
        return JobStatus.BLOCKED, str(fault)
    return JobStatus.BLOCKED, f"The next statement could not be built: {fault!r}"


def _wrong_rows(statement: Statement, rows: int) -> str:
    fewest, most = statement.fewest, statement.most
    expected = f"at least {fewest}" if rows < fewest else f"at most {most}"
    return f"{statement.id}: {rows} rows, where {expected} were expected."
