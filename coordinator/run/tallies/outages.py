"""A window's outages, merged from the spells that each worker saw."""

import math
from collections.abc import Container, Iterable

from attrs import Factory, define

from coordinator.evidence.events import OutageBegan, OutageEnded
from coordinator.evidence.window import Outage
from coordinator.fleet.journal import Journal
from shared.base.clock import monotonic
from shared.protocol.tallies import OutageSpell
from shared.protocol.window import BEFORE_THE_START_S

SAME_OUTAGE_WITHIN_S = 1.0


@define(eq=False)
class _Merged:
    endpoint: str
    reason: str
    noticed_s: float  # Monotonic.
    spells: dict[tuple[str, int], OutageSpell] = Factory(dict)  # By worker and number.
    closed_s: float | None = None  # Monotonic.
    moved_to: str | None = None

    @property
    def began_s(self) -> float:
        return min(spell.began_s for spell in self.spells.values())

    @property
    def ended_s(self) -> float | None:
        ends = [spell.ended_s for spell in self.spells.values() if spell.ended_s is not None]
        return max(ends) if len(ends) == len(self.spells) else None

    def meets(self, spell: OutageSpell) -> bool:
        ours, theirs = (math.inf if x is None else x for x in (self.ended_s, spell.ended_s))
        apart_s = max(spell.began_s - ours, self.began_s - theirs)
        return spell.endpoint == self.endpoint and apart_s < SAME_OUTAGE_WITHIN_S


class Outages:
    def __init__(self, journal: Journal, warmup_s: float) -> None:
        self._journal, self._warmup_s = journal, warmup_s
        self._merged: list[_Merged] = []
        self._throughout: list[Outage] = []
        self._by_spell: dict[tuple[str, int], _Merged] = {}

    @property
    def down(self) -> dict[str, str]:
        return {each.endpoint: each.reason for each in self._merged if each.closed_s is None}

    def lasts_throughout(self, endpoint: str, reason: str) -> None:
        """For an address that the window does without, so that no worker tells of it."""
        self._journal.record(OutageBegan(endpoint, reason))
        self._throughout.append(
            Outage(endpoint=endpoint, second=None, recovery_seconds=None, reason=reason)
        )

    def hear(self, worker: str, spells: Iterable[OutageSpell]) -> None:
        for spell in spells:
            key = worker, spell.number
            if key not in self._by_spell:
                self._by_spell[key] = self._outage_of(spell)
            self._by_spell[key].spells[key] = spell

    def follow(self, active: Container[str], now_s: float, writers: list[str] | None) -> None:
        """End those that no active worker still sees. `now_s` is the run time."""
        for outage in self._merged:
            for (worker, _), spell in outage.spells.items():
                if spell.ended_s is None and worker not in active:
                    spell.ended_s = now_s
            if outage.ended_s is None:
                outage.closed_s = None
            elif outage.closed_s is None:
                outage.closed_s = monotonic()
                if writers and outage.endpoint not in writers:
                    outage.moved_to = writers[0]
                self._journal.record(OutageEnded(outage.endpoint))

    def longest_s(self) -> float:
        """Of those that still last."""
        return max(
            (monotonic() - x.noticed_s for x in self._merged if x.closed_s is None), default=0
        )

    def results(self) -> list[Outage]:
        return [*self._throughout, *map(self._result, self._merged)]

    def _outage_of(self, spell: OutageSpell) -> _Merged:
        if known := next((each for each in reversed(self._merged) if each.meets(spell)), None):
            return known
        self._journal.record(OutageBegan(spell.endpoint, spell.reason))
        self._merged.append(_Merged(spell.endpoint, spell.reason, monotonic()))
        return self._merged[-1]

    def _result(self, outage: _Merged) -> Outage:
        began_s, ended_s = outage.began_s, outage.ended_s
        second: float | None = round(began_s - self._warmup_s, 3)
        commits = [x.first_commit_s for x in outage.spells.values() if x.first_commit_s]
        if began_s == BEFORE_THE_START_S:  # There was no run time yet.
            began_s, ended_s, second, commits = outage.noticed_s, outage.closed_s, None, []
        return Outage(
            endpoint=outage.endpoint,
            second=second,
            recovery_seconds=None if ended_s is None else round(max(0, ended_s - began_s), 1),
            reason=outage.reason,
            moved_to=outage.moved_to,
            first_commit_seconds=round(max(0, min(commits) - began_s), 2) if commits else None,
        )
