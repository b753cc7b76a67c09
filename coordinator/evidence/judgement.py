"""What the guard makes of an attempt."""

from typing import Literal

from attrs import frozen

from coordinator.evidence.findings import Finding
from coordinator.evidence.values import CheckResult, Count, Sha256

Outcome = Literal["passed", "too_slow", "failed", "interrupted", "rejected"]


@frozen
class GuardCheck(CheckResult):
    kind: Literal["evidence", "formal"] = "evidence"


@frozen(kw_only=True)
class RunJudgement:
    run: str
    mode: str | None
    outcome: Outcome
    detail: str
    rules: Count | None  # By which its own release judged it. None if it has no receipt.
    findings: list[Finding]  # Notes: that other rules judged it, and what the present ones find.


@frozen(kw_only=True)
class Judgement:
    valid: bool
    formal: bool
    build_matches: bool  # The guard's build is the only one in the evidence.
    build: str
    rules: Count
    attempt_id: str | None
    builds: list[str]
    chain_ends: dict[str, Sha256]  # The receipts that no later receipt seals.
    formal_run: str | None  # The run behind formal points 7 and 8.
    runs: list[RunJudgement]
    checks: list[GuardCheck]
    formal_within_reach: bool = False  # It loaded more than a trial, on TiDB.
    attached: bool = False  # The load is not in the evidence.
