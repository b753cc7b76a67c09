"""The worker's side of the exchange that brings leases and returns them."""

from shared.base.clock import monotonic
from shared.protocol.caller import Caller
from shared.protocol.messages import Directive, Dismissed, Finished, Sync
from shared.protocol.window import WindowStatus
from worker.client.membership import Membership

RESEND_AFTER_S = 2.0
LEAVE_WITHIN_S = 3.0


class LeaseClient:
    """It blocks only when asked to, so an event loop can drive it."""

    def __init__(self, caller: Caller, membership: Membership) -> None:
        self.membership = membership
        self.directive = Directive(sync_every_s=0.1)
        self._caller = caller
        self._finished: list[Finished] = []
        self._finished_in_flight = 0
        self._sent_s: float | None = None
        self._due_s = 0.0

    @property
    def is_waiting(self) -> bool:
        return self._sent_s is not None

    def finish(self, report: Finished) -> None:
        self._finished.append(report)
        self.hurry()

    def hurry(self) -> None:
        self._due_s = 0.0

    def is_due(self, now_s: float) -> bool:
        if self._sent_s is not None:
            return now_s >= self._sent_s + RESEND_AFTER_S
        return now_s >= self._due_s

    def send(
        self,
        *,
        progress: dict[int, int] | None = None,
        window: WindowStatus | None = None,
        leaving: bool = False,
    ) -> None:
        sync = Sync(self.membership.key, self._finished, progress or {}, window, leaving)
        now_s = monotonic()
        self._due_s = now_s + self.directive.sync_every_s
        self._sent_s = None
        if self._caller.send(sync):
            self._sent_s, self._finished_in_flight = now_s, len(self._finished)

    def receive(self, timeout_s: float = 0) -> Directive | None:
        """The answer to the last message, without the leases that were finished meanwhile."""
        reply = self._caller.receive(timeout_s)
        if isinstance(reply, Dismissed):
            self.membership.end()
        if not isinstance(reply, Directive):
            return None
        self._sent_s = None
        del self._finished[: self._finished_in_flight]
        over = {report.epoch for report in self._finished}
        reply.leases[:] = [lease for lease in reply.leases if lease.epoch not in over]
        self.directive = reply
        return reply

    def exchange(self, window: WindowStatus | None = None) -> Directive | None:
        """Send when it is due, and wait a moment for the answer."""
        now_s = self.membership.worked_s = monotonic()
        if self.is_due(now_s):
            self.send(window=window)
        return self.receive(0.05 if self.is_waiting else min(0.02, self._due_s - now_s))

    def leave(self, window: WindowStatus | None = None) -> None:
        deadline_s = monotonic() + LEAVE_WITHIN_S
        while self.membership.is_valid and monotonic() < deadline_s:
            self.send(window=window, leaving=True)
            self.receive(0.5)
        self.membership.end()

    def report_crash(self, problem: str) -> None:
        """The lease may have ended with the crash, so this goes by the answer alone."""
        report = Sync(self.membership.key, crash=problem)
        deadline_s = monotonic() + LEAVE_WITHIN_S
        while monotonic() < deadline_s and not isinstance(self._caller.ask(report, 0.5), Dismissed):
            pass
