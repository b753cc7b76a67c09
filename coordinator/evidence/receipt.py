"""The chain of receipts: what each begins with, and those of cleanup, export and the guard."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self

from attrs import Factory, define, frozen

from coordinator.evidence.findings import Finding, Judged
from coordinator.evidence.stage_names import StageName
from coordinator.evidence.values import CheckResult, Count, Sha256
from shared.base.errors import ErrorStatus
from shared.base.finding_codes import Code

Status = Literal["pass", "fail", "interrupted"]

MANIFEST, PREPARE, CLEANUP = "manifest.json", "prepare.json", "cleanup.json"
RUN_RECEIPT, JOURNAL, INTERVALS = "receipt.json", "events.jsonl", "intervals.csv"
READINGS = "readings.json"
RECEIPT_FILES: dict[StageName, str] = {
    "init": MANIFEST,
    "prepare": PREPARE,
    "run": RUN_RECEIPT,
    "cleanup": CLEANUP,
}

EXPORT = "export.json"
Outcome = Literal["passed", "too_slow", "failed", "interrupted", "rejected"]


@frozen(kw_only=True)
class Receipt(Judged):
    stage: StageName
    status: Status
    attempt_id: str
    name: str
    build: str
    started_at: str
    ended_at: str
    previous: dict[str, Sha256]  # Of earlier receipts.
    files: dict[str, Sha256]  # Of its side files.

    @property
    def claims_pass(self) -> bool:
        return self.status == "pass" and not self.failures

    @property
    def is_unfinished(self) -> bool:
        """Written ahead by a stage that was then killed: its side files went on growing."""
        return self.status == "interrupted" and self.has(Code.UNFINISHED)


@frozen(kw_only=True)
class Ending(Judged):
    """What `--json` prints when a command ends without its result, such as on a refusal."""

    status: ErrorStatus


@frozen
class DryRun:
    actions: list[str]
    dry_run: bool = True


@frozen
class Owner:
    """The first line of a side file, and the mark on any other file of an attempt."""

    attempt_id: str


@frozen
class OtherRun:
    """All that an export tells of a run that it leaves out."""

    run: str
    receipt_sha256: Sha256 | None  # None if it left no receipt.
    status: Status  # The exporter's word, since the receipt is not there.


@frozen
class OtherRunCount:
    """The runs that are left out of an attempt, up to the last that was chosen."""

    count: Count  # The chain shows it.
    failed: Count  # The exporter's word.
    interrupted: Count  # The exporter's word.

    @classmethod
    def of(cls, runs: Sequence[OtherRun]) -> Self:
        ends = Counter(each.status for each in runs)
        return cls(len(runs), ends["fail"], ends["interrupted"])


@frozen
class Export(Owner):
    """It also seals what no receipt does: the reports, and a killed run's side files."""

    run: str  # The last that was packed, such as runs/0003.
    files: dict[str, Sha256]  # Every other file in the export.
    other_runs: list[OtherRun] | None = None  # None from 0.2.0, which packed every earlier run.
    # The hash by which the receipts know manifest.json, if the export cut anything from it.
    uncut_manifest: Sha256 | None = None


@frozen
class Disposal:
    kind: str
    what: str


@define
class Cleanup:
    policy: list[str] = Factory(list)
    dropped: list[str] = Factory(list)  # All that cleanups have set out to drop.
    gone: list[str] = Factory(list)  # All that they removed in full.
    database_dropped_after_runs: Count | None = None
    removed: list[Disposal] = Factory(list)
    kept: list[Disposal] = Factory(list)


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
    other_runs: OtherRunCount | None = None  # None unless only some runs were chosen.
    manifest_is_cut: bool = False  # The export cut paths or other runs' settings from the manifest.

    @property
    def faults(self) -> list[GuardCheck]:
        """What shows damage. That no run stands does not, since a failed one may be shown."""
        failed = (x for x in self.checks if x.kind == "evidence" and not x.passed)
        return [each for each in failed if each.name != "result"]
