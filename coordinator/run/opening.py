"""How far a window's sessions have got with opening, and what to say if they get no further."""

from coordinator.run.shares.assignments import Assignments
from shared.base.clock import monotonic

_LIMIT_ON_THE_WAY = (
    " As some did open, look for a limit on connections: in a proxy or a load balancer, such as "
    "HAProxy's maxconn, or in the server. Raise it, or use fewer sessions."
)


class Opening:
    def __init__(self, assignments: Assignments) -> None:
        self._assignments = assignments
        self._most, self._grew_s, self._at_best = 0, monotonic(), ""

    def stalled_s(self) -> float:
        """Since more sessions were open than ever before. Ask on each tick."""
        if (count := self._assignments.open_sessions()) > self._most:
            self._most, self._grew_s = count, monotonic()
            self._at_best = self._assignments.sessions_phrase()
        return monotonic() - self._grew_s

    def problem(self, outages: str) -> str:
        if not self._most:
            return f"The workers could not open their sessions.{outages}"
        return (
            f"The workers could not open their sessions. At best, {self._at_best}."
            f"{_LIMIT_ON_THE_WAY}{outages}"
        )
