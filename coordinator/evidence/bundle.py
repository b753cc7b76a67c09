"""bundle.json, and what the guard makes of several attempts at once."""

from attrs import frozen

from coordinator.evidence.experiments import ComparisonOutcome
from coordinator.evidence.receipt import GuardCheck, Judgement
from coordinator.evidence.values import Sha256

BUNDLE, DOCUMENT = "bundle.json", "document.html"


@frozen
class Bundle:
    """It seals the exports of several results. That of a single run needs only its export.json."""

    attempts: list[str]  # Their folders, each of which is an export.
    comparisons: list[str]  # Their folders.
    files: dict[str, Sha256]  # Every other file in the bundle.


@frozen(kw_only=True)
class ComparisonJudgement:
    outcome: ComparisonOutcome | None  # As its trials give it. None if it is rejected.
    detail: str
    checks: list[GuardCheck]


@frozen(kw_only=True)
class JointJudgement:
    """Of a bundle, or of a comparison with the trials in its two attempts."""

    valid: bool
    chain_ends: dict[str, Sha256]  # Of a bundle, its one hash.
    checks: list[GuardCheck]  # Those of the whole.
    attempts: dict[str, Judgement]  # By folder.
    comparisons: dict[str, ComparisonJudgement]  # By folder.

    @property
    def objection(self) -> str | None:
        """The first sign of damage. That no run stands is none."""
        checks = [
            *(each for each in self.checks if each.name != "any_result"),
            *(each for attempt in self.attempts.values() for each in attempt.faults),
            *(each for comparison in self.comparisons.values() for each in comparison.checks),
        ]
        return next((each.detail for each in checks if not each.passed), None)
