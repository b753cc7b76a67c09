"""One slot: its connection, the job that it is carrying out, and its way back from an outage."""

from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from math import inf
from threading import Thread
from time import monotonic
from typing import Any

from attrs import Factory, define
from MySQLdb.connections import Connection

from shared.base.clock import RunClock
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionSettings
from shared.db.session_tags import session_name
from worker.sessions.channel import Channel, Reply
from worker.sessions.connect import open_connection
from worker.sessions.faults import Outage, SetupRejected
from worker.sessions.front_ends import FrontEnds
from worker.sessions.job import Feeder, Job, JobStatus
from worker.sessions.loop import Loop
from worker.sessions.transaction_runner import (
    COMMIT_TRIP,
    Executed,
    Step,
    TransactionRunner,
    backoff_s,
)

CONNECTS_AT_ONCE = 8  # For each front end, so as not to overflow its listen queue.
FIRST_RECONNECT_S = 0.05
LONGEST_RECONNECT_S = 1.0
LEASE_LAPSED = "The lease ran out."


@define(eq=False)
class SessionContext:
    """What all the sessions of an engine share."""

    settings: SessionSettings
    clock: RunClock
    tag: str
    front_ends: FrontEnds
    channel_over: Callable[[Connection, bool], Channel]
    loop: Loop = Factory(Loop)
    executions: Executed = Factory(list)  # Those that the engine has yet to count.
    permitted_until: float = inf


@define(eq=False)
class Lane:
    feeder: Feeder
    sessions: list["Session"] = Factory(list)
    idle: deque["Session"] = Factory(deque)


class Session:
    """A job stays with its slot through an outage: the next connection proves the last one gone."""

    def __init__(self, context: SessionContext, lane: Lane, slot: int) -> None:
        self.slot = slot
        self.job: Job | None = None
        self.channel: Channel | None = None
        self.connecting = False
        self.retired = False
        self._context = context
        self._lane = lane
        self._runner = TransactionRunner(
            context.clock, context.settings.batch_statements, context.executions
        )
        self._steps: Generator[Step, Any, None] | None = None
        self._home = self._front_end = context.front_ends.home(slot)
        self._sent_s = inf  # When the trip that awaits its reply left.
        self._failures = 0  # Since a job last ended.
        self._after_loss = False

    def start(self, job: Job) -> None:
        self.job = job
        job.started_s = self._context.clock.elapsed_s()
        self._steps = self._runner.carry_out(job)
        self._advance(None)

    def retire(self) -> None:
        """Leave as soon as no job is running."""
        self.retired = True
        if self.job is None:
            self._hang_up()

    def abandon(self, problem: str) -> None:
        """Hang up, so that the server rolls back, and end the job."""
        self._hang_up()
        if job := self.job:
            self._after_loss = True
            self._runner.give_up(job, JobStatus.ABANDONED, problem)
            self._finish(job)

    def inspect(self, now_s: float) -> None:
        """Notice what no socket will tell: silence, a lapsed lease, a front end that is back."""
        context = self._context
        timeout_s = context.settings.reply_timeout_s
        if now_s - self._sent_s > timeout_s:
            self._lose(Outage(f"No reply in {timeout_s:g} s."))
        elif now_s >= context.permitted_until:
            committing = self._runner.in_doubt is not None and self._sent_s < inf
            if self.job and not committing:
                self._halt()
        elif self.channel and not self.job and (self._away_from_home() or self._front_end.down):
            # An idle session would learn of an outage only at its next job, perhaps long after.
            self._move_home()

    def _advance(self, reply: Reply | None) -> None:
        steps, job = self._steps, self.job
        if steps is None or job is None:
            return self._lose(Outage(str(reply)))  # Only a dying connection speaks unasked.
        try:
            step = steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
        except StopIteration:
            return self._finish(job)
        except Outage as outage:
            return self._lose(outage)
        if isinstance(step, float):
            self._sent_s = inf
            return self._context.loop.later(step, partial(self._end_pause, steps))
        self._sent_s = now_s = monotonic()
        if now_s >= self._context.permitted_until:
            if step is COMMIT_TRIP:
                self._runner.in_doubt = None  # It never left.
            return self._halt()
        assert self.channel
        try:
            return self.channel.send(step)
        except Exception as fault:
            return self._advance(fault)

    def _end_pause(self, steps: Generator[Step, Any, None]) -> None:
        if steps is self._steps:
            self._advance(None)

    def _finish(self, job: Job) -> None:
        job.ended_s = self._context.clock.elapsed_s()
        self.job = self._steps = None
        self._sent_s = inf
        self._failures = 0
        if self.retired:
            self._hang_up()
        elif self.channel:
            if self._away_from_home():
                self._move_home()
            else:
                self._lane.idle.append(self)
        self._lane.feeder.finished(job)

    def _away_from_home(self) -> bool:
        return self._front_end is not self._home and not self._home.down

    def _move_home(self) -> None:
        self._hang_up()
        self.connect()

    def _halt(self) -> None:
        was_connected = self.channel is not None
        self.abandon(LEASE_LAPSED)
        if was_connected:
            self.connect()

    def _hang_up(self) -> None:
        if self.channel:
            self.channel.close()
        self.channel = self._steps = None
        self._sent_s = inf
        if self in self._lane.idle:
            self._lane.idle.remove(self)

    def _lose(self, outage: Outage) -> None:
        self._hang_up()
        self._after_loss = True
        if self.job:
            self._runner.interrupted(self.job, outage)
        self._back_off(outage)

    def _back_off(self, outage: Exception) -> None:
        self._context.front_ends.lost(self._front_end, str(outage))
        delay_s = backoff_s(self._failures, FIRST_RECONNECT_S, LONGEST_RECONNECT_S)
        self._failures += 1
        self._context.loop.later(delay_s, self.connect)

    def connect(self) -> None:
        context = self._context
        if self.retired and self.job is None:
            return
        front_end = context.front_ends.choose(self.slot, self._failures)
        if front_end.connecting >= CONNECTS_AT_ONCE or monotonic() >= context.permitted_until:
            context.loop.later(FIRST_RECONNECT_S, self.connect)
            return
        self._front_end = front_end
        self.connecting = True
        front_end.connecting += 1
        # Any front end can end a lost session, but a commit in doubt calls for the word of all.
        lost_at = [front_end.endpoint] if self._after_loss else []
        if self._runner.in_doubt is not None:
            lost_at = list(context.settings.topology.endpoints)
        Thread(target=self._open, args=[lost_at], name="connect", daemon=True).start()

    def _open(self, lost_at: list[Endpoint]) -> None:
        context = self._context
        opened: Channel | Exception
        try:
            connection = open_connection(
                context.settings,
                self._front_end.endpoint,
                session_name(context.tag, self.slot),
                lost_at=lost_at,
                proven=self._front_end.ever_reached,
            )
            opened = context.channel_over(connection, context.settings.prepared)
        except Exception as fault:
            opened = fault
        if not context.loop.post(partial(self._opened, opened)) and not isinstance(
            opened, Exception
        ):
            opened.close()

    def _opened(self, opened: Channel | Exception) -> None:
        context = self._context
        self.connecting = False
        self._front_end.connecting -= 1
        if self.retired and self.job is None:
            if not isinstance(opened, Exception):
                opened.close()
        elif isinstance(opened, SetupRejected):
            context.front_ends.rejected(self._front_end, str(opened))
            self.abandon(str(opened))
        elif isinstance(opened, Exception):
            self._back_off(opened)
        else:
            context.front_ends.reached(self._front_end)
            self.channel, self._after_loss = opened, False
            opened.attach(context.loop, self._advance)
            self._runner.reconnected()
            if self.job:
                self._steps = self._runner.carry_out(self.job)
                self._advance(None)
            else:
                self._lane.idle.append(self)
