"""What a check is, and one pass over a join, which judges every check that needs that join."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from attrs import field, frozen

from coordinator.audit.scope import AuditSession, Scope
from coordinator.evidence.values import CheckResult
from shared.db.queries import Row

OFFENDERS_SHOWN = 5


@frozen
class AuditCheck:
    name: str
    claim: str

    def result(self, passed: bool, evidence: str = "") -> CheckResult:
        return CheckResult(self.name, passed, f"{self.claim} {evidence}".strip())


class Offenders:
    """The first offenders against each check. Threads may share it: they only append."""

    def __init__(self) -> None:
        self._offenders: defaultdict[str, list[str]] = defaultdict(list)

    def wants_more(self, check: AuditCheck) -> bool:
        return len(self._offenders[check.name]) < OFFENDERS_SHOWN

    def add(self, check: AuditCheck, row: Mapping[str, object]) -> None:
        shown = ", ".join(
            f"{name}={'NULL' if value is None else value}" for name, value in row.items()
        )
        if self.wants_more(check) and shown not in self._offenders[check.name]:
            self._offenders[check.name].append(shown)

    def results(self, checks: Iterable[AuditCheck]) -> list[CheckResult]:
        return [self._result(check) for check in checks]

    def _result(self, check: AuditCheck) -> CheckResult:
        if offenders := self._offenders[check.name]:
            return check.result(False, f"First offenders: {'; '.join(sorted(offenders))}.")
        return check.result(True)


@frozen
class RowCheck(AuditCheck):
    broken: str  # True of an offending row. NULL counts as sound, so compare with @same_as.
    shows: str  # The columns that explain the offence.


@frozen
class Walk:
    key: str  # The columns that name a row.
    source: str  # What follows FROM, to the end of its WHERE, with `{scope[...]}` conditions.
    checks: tuple[RowCheck, ...]
    totals: Mapping[str, str] = field(factory=dict)  # Aggregates to bring back on the way.
    totals_by: str | None = None

    def inspect(self, session: AuditSession, scope: Scope, offenders: Offenders) -> list[Row]:
        """Record offenders in `offenders`, and return the totals, with `walked` rows."""
        source = self.source.format(scope=scope)
        columns = [
            "COUNT(*) AS walked",
            *(f"{total} AS {name}" for name, total in self.totals.items()),
            *(
                f"COUNT(CASE WHEN {check.broken} THEN 1 END) AS {check.name}"
                for check in self.checks
            ),
        ]
        sql = f"{', '.join(columns)} FROM {source}"
        if self.totals_by:
            sql = f"{self.totals_by}, {sql} GROUP BY {self.totals_by}"
        groups = session.rows(f"SELECT {sql}")
        for check in self.checks:
            if any(group[check.name] for group in groups) and offenders.wants_more(check):
                sql = f"""
                    SELECT {self.key}, {check.shows} FROM {source} AND ({check.broken})
                    ORDER BY {self.key} LIMIT {OFFENDERS_SHOWN}"""
                for row in session.rows(sql):
                    offenders.add(check, row)
        return groups


def total(groups: list[Row], name: str) -> int:
    return sum(int(group[name] or 0) for group in groups)
