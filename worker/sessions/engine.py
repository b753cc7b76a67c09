"""Runs jobs on lanes of sessions, over either transport. Its caller sees one thread."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from itertools import count, islice
from random import randrange
from threading import Thread

from attrs import evolve

from shared.base.clock import RunClock, monotonic
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.dialects.postgresql.dialect import NO_CLIENT
from shared.db.errors import DbError
from shared.db.session_settings import SessionSettings
from shared.db.session_tags import end_named, session_name
from shared.protocol.tallies import Silence
from shared.workload.statements import STATEMENT_IDS
from worker.sessions.channel import Transport
from worker.sessions.front_ends import FrontEnd, FrontEnds
from worker.sessions.job import EventKind, Feeder, Job, JobStatus, SessionEvent
from worker.sessions.mysql.transport import MysqlTransport
from worker.sessions.session import Lane, Session, SessionContext
from worker.sessions.statement_timer import StatementTimer

__all__ = ["Engine", "EventKind", "Feeder", "Job", "JobStatus", "SessionEvent", "open_engine"]

INSPECT_EVERY_S = 0.25
_ENDED_WITHIN_S = 5.0
_COUNTED_AT_ONCE = 400  # Cheaper than a transaction at a time, and too few to hold anything up.


def _postgresql_transport(settings: SessionSettings) -> Transport:
    try:  # Its client library is an extra, and slow to load.
        from worker.sessions.postgresql.transport import PostgresqlTransport
    except ImportError as error:
        raise Refusal(NO_CLIENT) from error
    return PostgresqlTransport(settings)


_TRANSPORTS: dict[str, Callable[[SessionSettings], Transport]] = {
    "mysql": MysqlTransport,
    "postgresql": _postgresql_transport,
}


def _transport_for(settings: SessionSettings) -> Transport:
    return _TRANSPORTS[settings.topology.dialect.protocol](settings)


def open_engine(
    settings: SessionSettings, clock: RunClock, tag: str, first_endpoint: int = 0
) -> "Engine":
    transport = _transport_for(settings)
    front_ends = FrontEnds(settings.topology.without_replicas, first_endpoint, clock)
    timer = StatementTimer(transport.spelling, transport.server_clock)
    context = SessionContext(settings, clock, tag, front_ends, transport, timer)
    if not settings.topology.replicas:
        return Engine(context)
    replicas = FrontEnds(settings.topology.of_replicas, first_endpoint, clock)
    reads = evolve(settings, writes=False)
    return Engine(context, evolve(context, settings=reads, front_ends=replicas, hands_back=True))


class Engine:
    def __init__(self, context: SessionContext, at_replicas: SessionContext | None = None) -> None:
        """The two share their loop and their counts."""
        self.slots_used = 0  # No session has ever had a slot this high.
        self.timer = context.timer
        self._context = context
        self._contexts = [context, at_replicas] if at_replicas else [context]
        self._lanes: list[Lane] = []
        self._followers: list[FrontEnds] = []
        self._executions: Counter[tuple[str, int]] = Counter()  # By statement id and row count.
        context.loop.later(INSPECT_EVERY_S, self._inspect)

    @property
    def permitted_until(self) -> float:
        """The monotonic time from which no SQL is sent. Any thread may set it."""
        return self._context.permitted_until

    @permitted_until.setter
    def permitted_until(self, monotonic_s: float) -> None:
        for context in self._contexts:
            context.permitted_until = monotonic_s

    def resize(self, feeder: Feeder, sessions: int) -> None:
        """Sessions connect in the background. One that must go first ends its job."""
        self._forget_retired()
        lane = self._lane(feeder)
        serving = [session for session in lane.sessions if not session.retired]
        for session in serving[sessions:]:
            session.retire()
        taken = {session.slot for session in self._sessions()}
        free = (slot for slot in count() if slot not in taken)
        for slot in islice(free, max(0, sessions - len(serving))):
            self.slots_used = max(self.slots_used, slot + 1)
            lane.sessions.append(Session(lane.context, lane, slot))
            lane.sessions[-1].connect()

    def split(self, at_primary: Feeder, at_replicas: Feeder) -> None:
        """Before either lane has a session."""
        for feeder, context in zip((at_primary, at_replicas), self._contexts, strict=True):
            self._lanes.append(Lane(feeder, context, notes_addresses=True))

    def add_lane(
        self, feeder: Feeder, settings: SessionSettings, first: int, *, follows: bool
    ) -> None:
        """For sessions with settings of their own. Those that `follow` go where the writes do."""
        main, transport = self._context, _transport_for(settings)
        front_ends = FrontEnds(settings.topology.without_replicas, first, main.clock)
        context = evolve(main, settings=settings, transport=transport, front_ends=front_ends)
        if follows:
            self._followers.append(front_ends)
        self._contexts.append(context)
        self._lanes.append(Lane(feeder, context))

    def end_lane(self, feeder: Feeder, problem: str) -> Callable[[], bool]:
        """Hang up at once. The result blocks until the server has ended their statements too."""
        lane, names = self._lane(feeder), defaultdict(list)
        for session in lane.sessions:
            session.retire()
            session.abandon(problem)
            if session.lingers_at:
                names[session.lingers_at].append(session_name(lane.context.tag, session.slot))
        dialect = lane.context.settings.topology.dialect
        return lambda: all(end_named([x], dialect, names[x], _ENDED_WITHIN_S) for x in names)

    def is_a_replica_up(self) -> bool:
        return not all(each.down for each in self._contexts[1].front_ends.all)

    def dispatch_at_random(self, feeder: Feeder) -> None:
        """Of sessions that pause for exponential times, each is as likely to be the next."""
        self._lane(feeder).at_random = True

    def offer(self) -> None:
        """Start the jobs that the feeders have for idle sessions."""
        context = self._context
        for lane in self._lanes:
            idle = lane.idle
            if idle and monotonic() < context.permitted_until:
                for _ in range(len(idle)):
                    if not idle or (job := lane.feeder.next_job()) is None:
                        break
                    if lane.at_random:
                        idle.rotate(randrange(len(idle)))
                    idle.popleft().start(job)

    def poll(self, timeout_s: float, punctually: bool = False) -> None:
        """Carry the jobs on, until one ends, something else happens, or the time is up."""
        context = self._context
        context.loop.run(timeout_s, punctually)
        if len(context.executions) > _COUNTED_AT_ONCE:
            self._count_executions()

    def wake(self) -> None:
        """From any thread: end the wait in `poll`."""
        self._context.loop.post(lambda: None)

    def ping(self, feeder: Feeder) -> None:
        """Time a bare round trip, if that lane has a session to spare."""
        if (idle := self._lane(feeder).idle) and monotonic() < self._context.permitted_until:
            idle[0].ping()

    def connected(self, feeder: Feeder) -> int:
        return sum(session.is_connected for session in self._lane(feeder).sessions)

    def busy(self, feeder: Feeder) -> int:
        """Jobs under way, with those that wait out an outage."""
        return sum(session.job is not None for session in self._lane(feeder).sessions)

    def oldest_job_s(self, feeder: Feeder) -> float:
        jobs = (session.job for session in self._lane(feeder).sessions if session.job)
        now_s = self._context.clock.elapsed_s()
        return max((now_s - job.started_s for job in jobs), default=0.0)

    def in_flight(self) -> list[Job]:
        return [session.job for session in self._sessions() if session.job]

    def statement_counts(self, but_last: int = 0) -> dict[str, tuple[int, int]]:
        """Executions and rows of every identity, in transactions that ended as intended."""
        self._count_executions(but_last)
        totals = dict.fromkeys(STATEMENT_IDS, (0, 0))
        for (statement_id, rows), times in self._executions.items():
            executions, all_rows = totals.get(statement_id, (0, 0))
            totals[statement_id] = executions + times, all_rows + rows * times
        return totals

    @property
    def reconnects(self) -> int:
        return sum(each.front_ends.reconnects for each in self._contexts)

    @property
    def planned_reconnects(self) -> int:
        return sum(each.front_ends.planned_reconnects for each in self._contexts)

    @property
    def silences(self) -> list[Silence]:
        return [silence for each in self._contexts for silence in each.front_ends.silences]

    def use_only(self, addresses: Container[str]) -> None:
        for front_ends in (self._context.front_ends, *self._followers):
            front_ends.use_only(addresses)
        now_s = monotonic()
        for session in self._sessions():
            session.inspect(now_s)

    def take_events(self) -> list[SessionEvent]:
        events: list[SessionEvent] = []
        for context in self._contexts:
            # A query may be answered while no write is, so only the others tell of an outage.
            follows = context.front_ends in self._followers
            new = context.front_ends.events
            events += [x for x in new if x.kind is EventKind.FATAL] if follows else new
            context.front_ends.events.clear()
        return events

    def close(self) -> None:
        """At once. Each running job is finished, as abandoned or as unknown."""
        for session in self._sessions():
            session.retire()
            session.abandon("The sessions were closed.")
        self._context.loop.close()

    def _count_executions(self, but_last: int = 0) -> None:
        new = self._context.executions
        self._executions.update(new[: len(new) - but_last])
        del new[: len(new) - but_last]

    def _lane(self, feeder: Feeder) -> Lane:
        for lane in self._lanes:
            if lane.feeder is feeder:
                return lane
        self._lanes.append(Lane(feeder, self._context))
        return self._lanes[-1]

    def _sessions(self) -> list[Session]:
        return [session for lane in self._lanes for session in lane.sessions]

    def _forget_retired(self) -> None:
        for lane in self._lanes:
            lane.sessions = [s for s in lane.sessions if not s.retired or s.job or s.connecting]

    def _inspect(self) -> None:
        now_s = monotonic()
        self._context.loop.later(INSPECT_EVERY_S, self._inspect)
        for session in self._sessions():
            session.inspect(now_s)
        for context in self._contexts:
            self._watch_those_down(context, now_s)

    def _watch_those_down(self, context: SessionContext, now_s: float) -> None:
        """Sessions that have failed over no longer try their home, so it is tried for them."""
        front_ends = context.front_ends.writers
        if now_s < context.permitted_until and not all(each.down for each in front_ends):
            for front_end in front_ends:
                if front_end.down and not front_end.connecting:
                    front_end.connecting += 1
                    probe = partial(self._probe, context, front_end)
                    Thread(target=probe, name="probe", daemon=True).start()

    def _probe(self, context: SessionContext, front_end: FrontEnd) -> None:
        answered, dialect = False, context.settings.topology.dialect
        with suppress(DbError), connect(front_end.endpoint, read_timeout=5) as connection:
            answered = not (context.settings.writes and dialect.is_read_only(connection))
        context.loop.post(partial(self._probed, context, front_end, answered))

    def _probed(self, context: SessionContext, front_end: FrontEnd, answered: bool) -> None:
        front_end.connecting -= 1
        if answered:
            context.front_ends.reached(front_end)
