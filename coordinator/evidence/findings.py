"""Failures, warnings and notes, as data. Programs go by the code, and people by the text."""

from collections.abc import Iterable

from attrs import Factory, field, frozen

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

    failures: list[str] = field(init=False)
    warnings: list[str] = field(init=False)
    findings: list[Finding] = Factory(list)

    def __attrs_post_init__(self) -> None:
        # A decoded one keeps what was stored, so that the guard can hold it to the findings.
        if not hasattr(self, "failures"):
            object.__setattr__(self, "failures", texts_of(self.findings, "failure"))
            object.__setattr__(self, "warnings", texts_of(self.findings, "warning"))

    def has(self, code: Code) -> bool:
        return any(finding.code == code for finding in self.findings)
