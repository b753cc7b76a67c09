"""What a run's folder says of itself."""

from datetime import UTC, datetime
from pathlib import Path

from attrs import evolve, frozen

from coordinator.analysis.diagnosis.differences import what_stopped
from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import CeilingRun, CompareRun, RampRun, SweepRun
from coordinator.evidence.observation import Diagnosis
from coordinator.evidence.receipt import MANIFEST, RUN_RECEIPT
from coordinator.evidence.run import RunManifest, RunReceipt
from coordinator.evidence.window import WindowResult
from coordinator.guard.run.one_run import objection, quick_objection
from coordinator.report.headline import comparison_sentence
from coordinator.results.search import is_numbered_run
from coordinator.scenario.model import Scenario
from shared.base.errors import Refusal
from shared.base.finding_codes import Code

# These hold for many runs alike, so they set none apart.
_ROUTINE = (
    Code.TRIAL_WORLD,
    Code.EVOLVED_WORLD,
    Code.SHARED_MACHINE,
    Code.SHORT_WINDOW,
    Code.UNUSED_KEY,
)


@frozen
class Turn:
    """A run's place in a comparison of two servers."""

    comparison: Path
    side: str
    pair: int | None  # None if it does not count.


@frozen
class StoredRun:
    folder: Path  # As the user would type it.
    receipt: RunReceipt
    scenario: Scenario | None  # None if the run ended before it had written its plan.
    started: datetime
    objection: str | None = None  # The guard's, if it was asked and has one.
    turn: Turn | None = None  # If it was looked for.

    @property
    def status(self) -> str:
        return "rejected" if self.objection else self.receipt.header.status

    @property
    def mode(self) -> str | None:
        return self.receipt.mode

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
    def main_cause(self) -> Diagnosis | None:
        """What limited its one window, or its ceiling."""
        result = self.receipt.result
        if isinstance(result, CeilingRun):
            return limit[1] if (limit := what_stopped(result)) else None
        return next(iter(result.diagnosis), None) if isinstance(result, WindowResult) else None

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
        if is_numbered_run(folder):
            raise Refusal(f"{folder} has no {RUN_RECEIPT}, so it has no figures.")
        raise Refusal(
            f"{folder} is not a run's folder. Name one such as runs/NAME/attempt-0001/runs/0001; "
            "`tipoc-results list` shows them."
        )
    receipt = RunReceipt.read(path)
    started = start_of(path, receipt.header.started_at)
    scenario = read_part(plan, RunManifest).scenario if plan.exists() else None
    return StoredRun(folder, receipt, scenario, started)


def read_checked_run(folder: Path) -> StoredRun:
    run = read_run(folder)
    return evolve(run, objection=objection(folder, run.receipt))


def read_listed_run(folder: Path) -> StoredRun:
    run = read_run(folder)
    return evolve(run, objection=quick_objection(folder, run.receipt))


def start_of(path: Path, started_at: str) -> datetime:
    try:
        return datetime.fromisoformat(started_at).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refusal(f"{path} is damaged (started_at is no time). Put back a good copy.") from None
