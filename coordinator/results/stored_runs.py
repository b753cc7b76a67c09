"""Finds the folders of runs, and reads what each says of itself."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from attrs import evolve, frozen

from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import CeilingRun, CompareRun, RampRun, SweepRun
from coordinator.evidence.receipt import MANIFEST, RUN_RECEIPT
from coordinator.evidence.run import RunManifest, RunReceipt
from coordinator.evidence.window import WindowResult
from coordinator.guard.run.one_run import objection, quick_objection
from coordinator.report.headline import comparison_sentence
from coordinator.scenario.model import Scenario
from shared.base.errors import Refusal
from shared.base.finding_codes import Code

_WITHOUT_RUNS = ("data", "logs", "checkpoints")  # An attempt's, and data/ may be huge.
# These hold for many runs alike, so they set none apart.
_ROUTINE = (
    Code.TRIAL_WORLD,
    Code.EVOLVED_WORLD,
    Code.SHARED_MACHINE,
    Code.SHORT_WINDOW,
    Code.UNUSED_KEY,
)


@frozen
class StoredRun:
    folder: Path  # As the user would type it.
    receipt: RunReceipt
    scenario: Scenario | None  # None if the run ended before it had written its plan.
    started: datetime
    objection: str | None = None  # The guard's, if it was asked and has one.

    @property
    def status(self) -> str:
        return "rejected" if self.objection else self.receipt.header.status

    @property
    def label(self) -> str:
        return self.scenario.label if self.scenario else ""

    @property
    def headline(self) -> WindowResult | None:
        """The window whose figures stand for the whole run. A ramp or a comparison has none."""
        result = self.receipt.result
        if isinstance(result, CeilingRun):
            return result.best_step
        return result if isinstance(result, WindowResult) and result.measured else None

    @property
    def main_finding(self) -> str:
        """Why it did not pass, or else what it concluded, or else its first notable warning."""
        header, result = self.receipt.header, self.receipt.result
        match result:
            case _ if self.objection:
                return self.objection
            case _ if header.failures:
                return header.failures[0]
            case CompareRun():
                return comparison_sentence(result.comparison, result.pairs)
            case CeilingRun():
                return result.ceiling.summary
            case RampRun():
                return result.ramp.summary
            case SweepRun():
                return result.sweep.summary
        notable = (x for x in header.findings if x.severity == "warning" and x.code not in _ROUTINE)
        return next((each.text for each in notable), "")


def read_run(folder: Path) -> StoredRun:
    path, plan = folder / RUN_RECEIPT, folder / MANIFEST
    if not path.exists():
        if _is_numbered_run(folder):
            raise Refusal(f"{folder} has no {RUN_RECEIPT}, so it has no figures.")
        raise Refusal(
            f"{folder} is not a run's folder. Name one such as runs/NAME/attempt-0001/runs/0001; "
            "`tipoc-results list` shows them."
        )
    receipt = RunReceipt.read(path)
    try:
        started = datetime.fromisoformat(receipt.header.started_at).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refusal(f"{path} is damaged (started_at is no time). Put back a good copy.") from None
    scenario = read_part(plan, RunManifest).scenario if plan.exists() else None
    return StoredRun(folder, receipt, scenario, started)


def read_checked_run(folder: Path) -> StoredRun:
    run = read_run(folder)
    return evolve(run, objection=objection(folder, run.receipt))


def runs_under(paths: Iterable[Path], warn: Callable[[str], None]) -> Iterator[StoredRun]:
    """Each run once, however many paths lead to it. One that can't be read is only warned of."""

    def unreadable(error: OSError) -> None:
        warn(f"Skipped {error.filename}: {error.strerror}.")

    seen = set()
    for path in paths:
        for name, inner, files in os.walk(path, onerror=unreadable, followlinks=True):
            folder = Path(name)
            status = folder.stat()
            if (identity := (status.st_dev, status.st_ino)) in seen:
                inner.clear()
                continue
            seen.add(identity)
            inner[:] = sorted(x for x in inner if MANIFEST not in files or x not in _WITHOUT_RUNS)
            if RUN_RECEIPT in files or _is_numbered_run(folder):
                try:
                    run = read_run(folder)
                    yield evolve(run, objection=quick_objection(folder, run.receipt))
                except Refusal as refusal:
                    warn(f"Skipped a run: {refusal}")


def _is_numbered_run(folder: Path) -> bool:
    runs = folder.parent
    return folder.name.isdecimal() and runs.name == "runs" and (runs.parent / MANIFEST).exists()
