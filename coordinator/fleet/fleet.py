"""A stage's fleet. One thread serves it, so renewals go on while the stage waits for SQL."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty
from typing import TypeVar

from coordinator.attempt.environment import Environment
from coordinator.evidence.events import AnyEvent, CoordinatorSlept
from coordinator.evidence.load import WorkerIdentity
from coordinator.evidence.receipt import JOURNAL
from coordinator.evidence.snapshot import FleetSnapshot, WindowView
from coordinator.fleet.journal import Journal
from coordinator.fleet.listeners import Listeners, monitor_socket, steering_socket
from coordinator.fleet.local import started_workers, worker_socket
from coordinator.fleet.server import TICK_S, Activity, FleetServer, WorkerInfo
from coordinator.fleet.snapshot import take_snapshot
from coordinator.fleet.tasks import Completed, GaveUp, Progressed, Tasks
from coordinator.scenario.workers import most_local_workers, pressure_workers
from coordinator.targets.target import Target
from shared.base.build import build_id
from shared.base.clock import SleepDetector, monotonic
from shared.base.errors import Failure, Refusal
from shared.base.finding_codes import Code
from shared.base.host import usable_cores
from shared.base.phrases import counted
from shared.base.waiting import polls
from shared.db.session_tags import end_sessions
from shared.db.topology import Topology
from shared.protocol.keys import ListenerKind, read_secret
from shared.protocol.leases import LeaseKind
from shared.protocol.messages import Request, Steer, View, Watch
from shared.protocol.wire import structure
from shared.protocol.worker_processes import WorkerProcesses

SNAPSHOT_EVERY_S = 0.2  # However many monitors ask.
FAREWELL_S = 1.0
FENCE_WITHIN_S = 30.0
_FENCE_TRY_S = 3.0

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Fleet:
    def __init__(
        self,
        env: Environment,
        target: Target,
        journal: Journal,
        listeners: Listeners,
        run: str | None,
    ) -> None:
        self.settings = env.scenario.fleet
        self.lock = threading.RLock()  # Held by whoever touches the server or its activity.
        self.server = FleetServer(
            env.stage, build_id(), self.settings.lease_ttl, journal, self._fence
        )
        self.listeners = listeners
        self._env, self._target, self._run = env, target, run
        self._local: WorkerProcesses | None = None
        self._stopping = threading.Event()
        self._crash: Exception | None = None
        self._snapshot: FleetSnapshot | None = None
        self._snapshot_s = 0.0
        self._last_window: WindowView | None = None
        self._manned_s = monotonic()
        self._sleep = SleepDetector()

    def workers(self) -> list[WorkerIdentity]:
        with self.lock:
            return [WorkerIdentity(x.id, x.host, x.pid) for x in self.server.members.values()]

    def record(self, event: AnyEvent) -> None:
        """Records an event in the journal, from any thread."""
        with self.lock:
            self.server.journal.record(event)

    def snapshot(self) -> FleetSnapshot:
        with self.lock:
            if not self._snapshot or monotonic() - self._snapshot_s >= SNAPSHOT_EVERY_S:
                dropped, last = self.listeners.dropped, self._last_window
                self._snapshot = take_snapshot(self.server, self._env, self._run, dropped, last)
                self._snapshot_s = monotonic()
            return self._snapshot

    @contextmanager
    def doing(self, activity: Activity) -> Iterator[None]:
        with self.lock:
            self.server.activity = activity
        self._manned_s = monotonic()
        try:
            yield
        finally:
            with self.lock:
                self._last_window = activity.window_view() or self._last_window
                self.server.activity = Activity()

    def run_tasks(
        self,
        kind: LeaseKind,
        numbers: Iterable[int],
        task_of: Callable[[int], object],
        result_type: type[Result],
        *,
        on_done: Callable[[int, Result], None],
        on_progress: Callable[[int, int], None] = lambda number, bytes_so_far: None,
        local_only: bool = False,
    ) -> None:
        """Have each numbered task done by some worker. The callbacks run in this thread."""
        with self.lock:
            tasks = Tasks(self.server, kind, numbers, task_of, local_only)
        left = tasks.total
        with self.doing(tasks):
            while left:
                self.check(tasks.may_use)
                with suppress(Empty):
                    match tasks.news.get(timeout=TICK_S):
                        case Progressed(number, bytes_so_far):
                            on_progress(number, bytes_so_far)
                        case Completed(number, result):
                            on_done(number, structure(result, result_type))
                            left -= 1
                        case GaveUp(problem):
                            raise Failure(problem)

    def check(self, may_use: Callable[[WorkerInfo], bool] = lambda member: True) -> None:
        """Raise if waiting longer for this fleet is pointless."""
        if self._crash:
            raise self._crash
        self._target.engine.require_running()
        with self.lock:
            self._notice_sleep()
            if any(map(may_use, self.server.live())):
                self._manned_s = monotonic()
            elif not self._local and not self.settings.listen:
                raise Failure(
                    "Every local worker has ended, and its restarts are used up. "
                    f"See the workers' logs in {self._env.attempt.logs}."
                )
            elif monotonic() - self._manned_s > self.settings.join_timeout:
                raise Failure(
                    f"No worker was left for {self.settings.join_timeout:g} s. "
                    "Start tipoc-worker again, then this stage."
                )

    def require_sound(self) -> None:
        """Before a window, and before the restore that may come ahead of it."""
        for found in self.server.failures[:1]:
            raise Failure(f"No more windows were run. {found.text}", code=Code(found.code))

    @contextmanager
    def serving(self, local: WorkerProcesses) -> Iterator[None]:
        self._local = local
        thread = threading.Thread(target=self._serve, name="fleet", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self.lock:
                self.server.closing, self._local = True, None
            local.stop(within_s=3)
            # Remote workers that hear of the end at once are ready for the next stage at once.
            for _ in polls(FAREWELL_S, 0.02, clock=monotonic):
                if not any(member.state == "live" for member in self.server.members.values()):
                    break
            self._stopping.set()
            thread.join()

    def await_workers(self, count: int) -> None:
        if self.settings.listen:
            self._env.console.say(
                f"Waiting for {counted(count, 'worker')} at {self.settings.listen}."
            )
        for _ in polls(self.settings.join_timeout, 0.02, clock=monotonic):
            if (joined := len(self.server.ledger.deadlines)) >= count:
                return
            self._manned_s = monotonic()
            self.check()
        refused = "".join(f" A worker on {h} is of another build." for h in self.server.refused)
        raise Refusal(
            f"Only {joined} of {counted(count, 'worker')} joined within "
            f"{self.settings.join_timeout:g} s.{refused} Check each worker's address, "
            f"build and {ListenerKind.FLEET.value}, or change fleet.expect_workers."
        )

    def listen(self) -> None:
        runtime, settings = self._env.attempt.runtime, self.settings
        both = settings.listen and settings.monitor_listen
        if both and read_secret(ListenerKind.FLEET) == read_secret(ListenerKind.MONITOR):
            raise Refusal(
                f"{ListenerKind.MONITOR.value} equals {ListenerKind.FLEET.value}, so anyone who "
                "may watch could join as a worker and learn the database's password. Give them "
                "different values."
            )
        for address, local in ((worker_socket(runtime), True), (settings.listen, False)):
            if address:
                answer = partial(self.server.answer, local=local)
                self.listeners.listen(address, ListenerKind.FLEET, Request, answer)
        for address in filter(None, (monitor_socket(runtime), settings.monitor_listen)):
            self.listeners.listen(
                address, ListenerKind.MONITOR, Watch, lambda _: View(self.snapshot())
            )
        self.listeners.listen(
            steering_socket(runtime), ListenerKind.MONITOR, Steer, self.server.steer
        )

    def _serve(self) -> None:
        ticked_s = 0.0
        try:
            while not self._stopping.is_set():
                looked_s, tick_s = monotonic(), self.server.activity.tick_s
                ready = self.listeners.wait(0.02 if self.server.closing else tick_s)
                with self.lock:
                    self._notice_sleep()
                    for socket in ready:
                        self.listeners.answer(socket, self.server.journal.flush)
                    if looked_s - ticked_s >= tick_s and not self.server.closing:
                        ticked_s = looked_s
                        for pid, status in self._local.reap() if self._local else ():
                            self.server.local_process_ended(pid, status)
                        self.server.tick(looked_s)
                        self.server.journal.flush()
        except Exception as error:
            self._crash = error

    def _notice_sleep(self) -> None:
        if slept_s := self._sleep.slept_s():
            self._manned_s = monotonic()  # Nobody could have joined meanwhile.
            event = CoordinatorSlept(round(slept_s, 1))
            self.server.journal.record(event)
            self.server.activity.on_waking(event)

    def _fence(self, member: WorkerInfo) -> None:
        def end_at(topology: Topology) -> bool:
            return end_sessions(topology, member.tag, member.slots, _FENCE_TRY_S)

        def end_its_sessions() -> None:
            deadline_s = monotonic() + FENCE_WITHIN_S
            while not self._stopping.is_set():
                is_last_try = monotonic() >= deadline_s  # After a sleep, too, there is one more.
                # Where its queries only read, a server that is out of reach holds nothing up.
                gone = end_at(self._target.topology) and all(
                    end_at(each) or each.read_only for each in member.elsewhere
                )
                with self.lock:
                    if gone:
                        self.server.fenced(member)
                    elif is_last_try:
                        self.server.not_fenced(member, FENCE_WITHIN_S)
                if gone or is_last_try:
                    return
                log.info("The sessions of %s are not yet proved gone.", member.id)
                self._stopping.wait(0.2)

        if member.slots:
            threading.Thread(target=end_its_sessions, name="fence", daemon=True).start()
        else:
            self.server.fenced(member)


@contextmanager
def open_fleet(
    env: Environment,
    target: Target,
    run_folder: Path | None = None,
    need_local: bool = False,
    local: WorkerProcesses | None = None,
) -> Iterator[Fleet]:
    """Listen, start the local workers unless they are given, and wait for all who are expected."""
    local_count = pressure_workers(env.scenario) if run_folder else most_local_workers(env.scenario)
    expected = env.scenario.fleet.expect_workers or local_count
    if need_local and not local_count:
        # Only this machine can reach a local folder, so nobody else is worth waiting for.
        local_count = expected = usable_cores()
    path = run_folder / JOURNAL if run_folder else env.attempt.logs / f"{env.stage}-{JOURNAL}"
    with ExitStack() as stack:
        journal = stack.enter_context(closing(Journal(path, env.attempt.id)))
        listeners = stack.enter_context(closing(Listeners()))
        fleet = Fleet(env, target, journal, listeners, run_folder.name if run_folder else None)
        if address := env.scenario.fleet.metrics_listen:
            from coordinator.fleet.metrics import serving_metrics  # Slow to import.

            stack.enter_context(serving_metrics(address, fleet.snapshot))
        fleet.listen()
        if local is None:
            local = stack.enter_context(started_workers(env.attempt, local_count))
        stack.enter_context(fleet.serving(local))
        fleet.await_workers(expected)
        yield fleet
