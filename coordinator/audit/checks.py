"""What a check is, and what is found against it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from attrs import frozen

from coordinator.evidence.values import CheckResult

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
