"""Which objects in the source's folder this attempt wrote."""

import re

from attrs import frozen

from coordinator.attempt.folder import Attempt
from coordinator.attempt.planner import GenerationPlan
from coordinator.load.generation import unit_journal
from shared.protocol.generation import TABLES_OF

_KEY = re.compile(r"(\w+)/(\d{8})-(\d{6})\.csv", re.ASCII)


@frozen
class SourceKeys:
    """A finished unit's objects have receipts. One that was cut short has its keys in the plan."""

    plan: GenerationPlan
    generation_began: bool
    object_counts: dict[int, dict[str, int]]  # By finished unit, then by table.

    @classmethod
    def read(cls, attempt: Attempt, plan: GenerationPlan) -> "SourceKeys":
        journal = unit_journal(attempt, plan)
        finished = journal.latest() if journal.exists() and not journal.is_foreign() else ()
        counts = {
            each.result.number: {name: len(x.objects) for name, x in each.result.tables.items()}
            for each in finished
        }
        return cls(plan, journal.exists() or (attempt.root / "prepare.json").exists(), counts)

    def holds(self, key: str) -> bool:
        parts = _KEY.fullmatch(key)
        if not (parts and self.generation_began):
            return False
        table, unit, number = parts[1], int(parts[2]), int(parts[3])
        if unit in self.object_counts:
            return number < self.object_counts[unit].get(table, 0)
        return unit < self.plan.unit_count and table in TABLES_OF[self.plan.unit(unit).subject]
