"""Failures, warnings and notes, as data. Programs go by the code, and people by the text."""

import re
from collections.abc import Iterable
from typing import TypeVar

from attrs import Factory, evolve, frozen

from shared.base.finding_codes import Code, Severity


@frozen
class Finding:
    code: str  # A stored receipt may hold a code that the registry lacks.
    severity: Severity
    text: str


def failure(code: Code, text: str) -> Finding:
    return Finding(str(code), "failure", text)


def warning(code: Code, text: str) -> Finding:
    return Finding(str(code), "warning", text)


def note(code: Code, text: str) -> Finding:
    return Finding(str(code), "note", text)


def texts_of(findings: Iterable[Finding], severity: Severity) -> list[str]:
    return [finding.text for finding in findings if finding.severity == severity]


@frozen(kw_only=True)
class Judged:
    """`failures` and `warnings` are the texts of the findings of those severities."""

    failures: list[str] = Factory(list)
    warnings: list[str] = Factory(list)
    findings: list[Finding] = Factory(list)

    def __attrs_post_init__(self) -> None:
        if not self.findings:
            self.findings.extend(failure(_code_of_stored(text), text) for text in self.failures)
            self.findings.extend(warning(Code.UNCLASSIFIED, text) for text in self.warnings)

    def has(self, code: Code) -> bool:
        return any(finding.code == code for finding in self.findings)


Kind = TypeVar("Kind", bound=Judged)


def with_findings(judged: Kind, findings: Iterable[Finding]) -> Kind:
    found = list(findings)
    failures, warnings = texts_of(found, "failure"), texts_of(found, "warning")
    return evolve(judged, failures=failures, warnings=warnings, findings=found)


def _code_of_stored(text: str) -> Code:
    """In the first release's receipts, only this sentence marks one that was written ahead."""
    return (
        Code.UNFINISHED if re.fullmatch(r"tipoc \w+ did not finish\.", text) else Code.UNCLASSIFIED
    )
