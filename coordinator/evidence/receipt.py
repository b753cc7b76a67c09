"""The chain of receipts: what each begins with, and the short ones of cleanup and export."""

from typing import Literal

from attrs import Factory, define, frozen

from coordinator.evidence.findings import Judged
from coordinator.evidence.stage_names import StageName
from coordinator.evidence.values import Count, Sha256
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
class Export(Owner):
    """It also seals what no receipt does: the reports, and a killed run's side files."""

    run: str  # The last that was packed, such as runs/0003.
    files: dict[str, Sha256]  # Every other file in the export.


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
