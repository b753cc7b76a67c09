"""One slot: its connection, the job that it is carrying out, and its way back from an outage."""

from collections import deque
from collections.abc import Generator, Sequence
from functools import partial
from math import inf
from random import random
from threading import Thread
from typing import Any

from attrs import Factory, define

from shared.base.clock import RunClock, monotonic
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionSettings
from shared.db.session_tags import session_name
from shared.protocol.tallies import Silence
from worker.sessions.channel import Channel, Reply, Transport
from worker.sessions.connect import open_channel
from worker.sessions.faults import CannotWork, NotRolledBack, Outage, SetupRejected
from worker.sessions.front_ends import FrontEnd, FrontEnds
from worker.sessions.job import Feeder, Job, JobStatus
from worker.sessions.loop import Loop
from worker.sessions.statement_timer import StatementTimer
from worker.sessions.transaction_runner import (
    COMMIT_TRIP,
    Executed,
    Step,
    TransactionRunner,
    backoff_s,
    statement_ids,
)
from worker.transactions.statement import ROLLBACK, Call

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
    transport: Transport
    timer: StatementTimer
    loop: Loop = Factory(Loop)
    executions: Executed = Factory(list)  # Those that the engine has yet to count.
    permitted_until: float = inf
    hands_back: bool = False  # Whether a job leaves its slot when the connection is lost.


@define(eq=False)
class Lane:
    feeder: Feeder
    context: SessionContext
    sessions: list["Session"] = Factory(list)
    idle: deque["Session"] = Factory(deque)
    at_random: bool = False  # Whether any idle session may get the next job, and not the first.
    notes_addresses: bool = False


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
            context.clock, context.settings.batch_statements, context.executions, context.timer
        )
        self._steps: Generator[Step, Any, None] | None = None
        self._front_end = context.front_ends.all[0]  # That of its present or last connection.
        self._must_move = False  # To another front end, once its job is done.
        self._trip: Sequence[Call] = ()
        self._sent_s = inf  # When that trip left, while it awaits its reply.
        self._idle_since_s = 0.0  # Not run time, which jumps when the window gets its start.
        self._failures = 0  # Since a job last ended.
        self._lost_on: FrontEnd | None = None  # Where a connection of this slot may linger.
        self._doubt_on: FrontEnd | None = None  # Where the COMMIT in doubt was sent.
        self._stuck_since_s: float | None = None  # Run time, while it can't work.
        # At random, so that the sessions don't all reconnect at once.
        every_s = context.settings.reconnect_every_s
        self._reconnect_at_s = monotonic() + every_s * random() if every_s else inf
        self._is_old = False  # That time has come, and the connection is still the same.
        self._is_reopening = False  # It has closed an old connection, and has no other yet.

    @property
    def is_connected(self) -> bool:
        return self.channel is not None or (self._is_reopening and not self.retired)

    @property
    def lingers_at(self) -> Endpoint | None:
        """Where the server may still be at work for a connection that this slot has lost."""
        return self._lost_on.endpoint if self._lost_on else None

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
            self._lost_on = self._front_end
            self._runner.give_up(job, JobStatus.ABANDONED, problem)
            self._finish(job)

    def inspect(self, now_s: float) -> None:
        """Notice what no socket will tell: silence, a lapsed lease, a change of front ends."""
        context, front_ends = self._context, self._context.front_ends
        home, is_writer = front_ends.home(self.slot), self._front_end in front_ends.writers
        self._must_move = not is_writer or bool(
            home and home is not self._front_end and not home.down
        )
        self._is_old = now_s >= self._reconnect_at_s
        if now_s - self._sent_s > context.settings.reply_timeout_s:
            self._give_up_waiting(now_s - self._sent_s)
        elif now_s >= context.permitted_until:
            committing = self._runner.in_doubt is not None and self._sent_s < inf
            if self.job and not committing:
                self._halt()
        elif self.channel and self.job:
            if home and not is_writer:  # A server that has been replaced may never answer.
                self._lose(Outage("Another server has taken the writes over."))
        elif self.channel:
            is_idle = self._sent_s == inf  # Or else it awaits the reply to a ping.
            if self._must_move or self._front_end.down:
                # An idle session would learn of an outage only at its next job, perhaps long after.
                self._move()
            elif is_idle and self._is_old and self._has_room_to_connect():
                self._reopen()
            elif is_idle and now_s - self._idle_since_s > context.settings.keepalive_s:
                self.ping()

    def _give_up_waiting(self, waited_s: float) -> None:
        sent_s, statements = self._context.clock.elapsed_s() - waited_s, statement_ids(self._trip)
        if self.job:
            address = self._front_end.endpoint.address
            self._context.front_ends.fell_silent(Silence(address, statements, sent_s, waited_s))
        self._stuck_since_s = sent_s
        self._lose(Outage(f"No reply to {', '.join(statements)} in {waited_s:.0f} s."))

    def ping(self) -> None:
        """For an idle session: it keeps the connection alive, and times a bare round trip."""
        assert self.channel
        self._lane.idle.remove(self)
        self._trip, self._sent_s = self.channel.keepalive_trip, monotonic()
        self.channel.send(self._trip)

    def _hear_while_idle(self, reply: Reply | None) -> None:
        if isinstance(reply, Exception) or self._sent_s == inf:
            return self._lose(Outage(str(reply)))  # Only a dying connection speaks unasked.
        self._context.timer.round_trip(monotonic() - self._sent_s)
        self._sent_s = inf
        return self._become_idle()

    def _become_idle(self) -> None:
        self._idle_since_s = monotonic()
        self._lane.idle.append(self)
        self._context.loop.has_news = True

    def _advance(self, reply: Reply | None) -> None:
        steps, job = self._steps, self.job
        if steps is None or job is None:
            return self._hear_while_idle(reply)
        try:
            step = steps.throw(reply) if isinstance(reply, Exception) else steps.send(reply)
        except StopIteration:
            return self._finish(job)
        except Outage as outage:
            if isinstance(outage, NotRolledBack):
                self._hang_up()
                self._finish(job)
            return self._lose(outage)
        if isinstance(step, float):
            self._sent_s = inf
            return self._context.loop.later(step, partial(self._end_pause, steps))
        self._trip = step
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
        context = self._context
        job.ended_s, self._idle_since_s = context.clock.elapsed_s(), monotonic()
        self.job = self._steps = None
        context.loop.has_news = True
        self._sent_s = inf
        if self._lane.notes_addresses:
            job.address = self._front_end.endpoint.address
        if self._failures:
            context.front_ends.got_through(self.slot)
            if self.channel:
                self._failures, self._stuck_since_s, self._runner.sees_all_commits = 0, None, True
        if context.front_ends.awaits_commit and _has_committed(job):
            context.front_ends.committed(self._front_end)
        if self.retired:
            self._hang_up()
        elif self.channel:
            if self._must_move:
                self._move()
            elif self._is_old and self._has_room_to_connect():
                self._reopen()
            else:
                self._lane.idle.append(self)
        self._lane.feeder.finished(job)

    def _move(self) -> None:
        self._hang_up()
        self.connect()

    def _has_room_to_connect(self) -> bool:
        """Until there is, an old connection goes on working."""
        return self._front_end.connecting < CONNECTS_AT_ONCE

    def _reopen(self) -> None:
        self._is_reopening = True
        self._context.front_ends.planned_reconnects += 1
        self._move()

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
        """A lost connection is no outage, unless the next one fails too."""
        self._hang_up()
        self._lost_on = self._front_end
        if self._runner.in_doubt is None:
            self._doubt_on = None
        elif self._runner.sees_all_commits:
            self._doubt_on = self._front_end
        if self.job:
            self._runner.interrupted(self.job, outage)
            if self._context.hands_back:
                self.abandon(str(outage))
        is_outage = isinstance(outage, CannotWork) or self._failures > 0
        if is_outage and self.job and self._runner.is_turned_away:
            self._front_end.failed_slots.add(self.slot)
        self._back_off(outage, is_outage)

    def _back_off(self, fault: Exception, is_outage: bool) -> None:
        front_ends = self._context.front_ends
        if self._stuck_since_s is None:
            self._stuck_since_s = self._context.clock.elapsed_s()
        delay_s = 0.0
        if is_outage and self._front_end in front_ends.writers:
            front_ends.lost(self._front_end, str(fault), self._stuck_since_s)
            delay_s = backoff_s(self._failures, FIRST_RECONNECT_S, LONGEST_RECONNECT_S)
        self._failures += 1
        self._context.loop.later(delay_s, self.connect)

    def connect(self) -> None:
        context = self._context
        if self.retired and self.job is None:
            return
        front_end = context.front_ends.choose(self.slot, self._failures)
        if (
            front_end is None
            or front_end.connecting >= CONNECTS_AT_ONCE
            or monotonic() >= context.permitted_until
        ):
            context.loop.later(FIRST_RECONNECT_S, self.connect)
            return
        self._front_end, self._must_move = front_end, False
        self.connecting = True
        front_end.connecting += 1
        # Only its own server can prove a session gone. For a commit in doubt, all of that
        # server's addresses are asked. A session that was sent no COMMIT can never commit.
        doubt_on = self._doubt_on if self._runner.in_doubt is not None else None
        self._runner.sees_all_commits = doubt_on is None or doubt_on.server == front_end.server
        lost_at = []
        if doubt_on and self._runner.sees_all_commits:
            lost_at = context.front_ends.speaking_for(front_end)
        elif self._lost_on and self._lost_on.server == front_end.server:
            lost_at = [front_end.endpoint]
        Thread(target=self._open, args=[lost_at], name="connect", daemon=True).start()

    def _open(self, lost_at: list[Endpoint]) -> None:
        context = self._context
        opened: Channel | Exception
        try:
            opened = open_channel(
                context.transport,
                context.settings,
                self._front_end.endpoint,
                session_name(context.tag, self.slot),
                lost_at=lost_at,
                proven=self._front_end.ever_reached,
            )
        except Exception as fault:
            opened = fault
        is_taken = context.loop.post(partial(self._opened, opened))
        if not (is_taken or isinstance(opened, Exception)):
            opened.close()

    def _opened(self, opened: Channel | Exception) -> None:
        context = self._context
        self.connecting = False
        self._front_end.connecting -= 1
        was_planned, self._is_reopening = self._is_reopening, False
        if self.retired and self.job is None:
            if not isinstance(opened, Exception):
                opened.close()
        elif isinstance(opened, SetupRejected):
            context.front_ends.rejected(self._front_end, str(opened))
            self.abandon(str(opened))
        elif isinstance(opened, Exception) and was_planned:
            # The old session may still have held its name, or the last free connection.
            context.loop.later(FIRST_RECONNECT_S, self.connect)
        elif isinstance(opened, Exception):
            self._back_off(opened, is_outage=True)
        else:
            context.front_ends.reached(self._front_end)
            context.front_ends.reconnects += self._lost_on is not None
            self.channel, self._lost_on = opened, None
            self._plan_reconnect()
            opened.attach(context.loop, self._advance)
            self._runner.reconnected(opened)
            if self.job:
                self._steps = self._runner.carry_out(self.job)
                self._advance(None)
            else:
                self._failures, self._stuck_since_s = 0, None
                self._become_idle()

    def _plan_reconnect(self) -> None:
        """It keeps its place in the period, so that sessions stay apart even after an outage."""
        self._is_old, now_s = False, monotonic()
        if (every_s := self._context.settings.reconnect_every_s) and now_s >= self._reconnect_at_s:
            self._reconnect_at_s = now_s + every_s - (now_s - self._reconnect_at_s) % every_s


def _has_committed(job: Job) -> bool:
    return job.status is JobStatus.DONE and job.procedure.writes and job.outcome is not ROLLBACK
