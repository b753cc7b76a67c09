"""What a worker reports beside its seconds: its outages, and the timing of its statements."""

from collections import defaultdict

from shared.protocol.tallies import MeasuredCounts, OutageSpell
from shared.protocol.window import WindowPlan
from shared.protocol.wire import to_text
from worker.sessions.engine import Engine, Feeder

SPELLS_KEPT = 32  # All are reported each time, so a lost report loses none.
SAME_OUTAGE_WITHIN_S = 2.0  # A server that lets sessions in, and then fails their work, flaps.
FIRST_REPORT_S = 0.5  # A window that is soon cut short has times too.
REPORT_EVERY_S = 4.0
PING_EVERY_S = 0.2


class OutageLog:
    def __init__(self) -> None:
        self.spells: list[OutageSpell] = []
        self._open: dict[str, OutageSpell] = {}
        self._count = 0

    @property
    def is_down(self) -> bool:
        return bool(self._open)

    def began(self, endpoint: str, at_s: float, reason: str) -> None:
        last = next((x for x in reversed(self.spells) if x.endpoint == endpoint), None)
        if last and at_s < (last.ended_s or at_s) + SAME_OUTAGE_WITHIN_S:
            last.ended_s = last.first_commit_s = None
        else:
            self._count += 1
            last = OutageSpell(self._count, endpoint, reason, at_s)
            old = self.spells[: -SPELLS_KEPT + 1]
            self.spells[: len(old)] = [each for each in old if each.ended_s is None]
            self.spells.append(last)
        self._open[endpoint] = last

    def ended(self, endpoint: str, at_s: float) -> None:
        if spell := self._open.pop(endpoint, None):  # A primary may also be listed as a replica.
            spell.ended_s = at_s

    def committed(self, at_s: float) -> None:
        for spell in self.spells:
            if spell.first_commit_s is None:
                spell.first_commit_s = at_s


class StatementReport:
    """Keeps the timing to the measured seconds, and reports it now and then."""

    def __init__(self, plan: WindowPlan, engine: Engine) -> None:
        self._plan, self._engine, self._timer = plan, engine, engine.timer
        self._at_start: dict[str, tuple[int, int]] = {}
        self._counts: dict[str, tuple[int, int]] = {}
        self._counted: MeasuredCounts | None = None
        self._ping_at_s = self._report_at_s = 0.0
        self._pause_s = FIRST_REPORT_S

    def second_opened(self, second: int, just_ended: int) -> None:
        """`just_ended` statements are of a transaction that belongs to the new second."""
        measuring = 0 <= second < self._plan.seconds
        if measuring and not self._timer.measuring:
            self._at_start = self._engine.statement_counts(but_last=just_ended)
        elif self._timer.measuring:
            self._count(just_ended)
            self._counted = self._timer.counted(self._counts)
        self._timer.measuring = measuring

    def tick(self, now_s: float, mostly_idle: Feeder) -> None:
        if now_s >= self._ping_at_s:
            # The market's shards are placed by the first few, so those come before the start.
            fastest_s, _ = self._timer.round_trips_s()
            self._ping_at_s = now_s + (PING_EVERY_S if fastest_s else 0)
            self._engine.ping(mostly_idle)

    def text(self, now_s: float, final: bool, with_examples: bool) -> str | None:
        if not (final or (self._timer.measuring and now_s >= self._report_at_s)):
            return None
        self._report_at_s = now_s + self._pause_s
        self._pause_s = min(2 * self._pause_s, REPORT_EVERY_S)
        if self._timer.measuring:
            self._count(0)
        if final:
            self._counted = self._timer.counted(self._counts)
        return to_text(self._timer.timings(self._counts, with_examples))

    def counts_text(self) -> str | None:
        return to_text(self._counted) if self._counted else None

    def _count(self, just_ended: int) -> None:
        start = defaultdict(lambda: (0, 0), self._at_start)
        self._counts = {
            id: (count - start[id][0], rows - start[id][1])
            for id, (count, rows) in self._engine.statement_counts(but_last=just_ended).items()
            if count > start[id][0]
        }
