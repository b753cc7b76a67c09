"""A worker's outages, put together from its sessions' events."""

from shared.protocol.tallies import OutageSpell

SPELLS_KEPT = 32  # All are reported each time, so a lost report loses none.
SAME_OUTAGE_WITHIN_S = 2.0  # A server that lets sessions in, and then fails their work, flaps.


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
