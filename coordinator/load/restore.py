"""Bringing the prepared world back, and proving that it is back."""

from pathlib import Path
from time import monotonic

from coordinator.attempt import Attempt
from coordinator.evidence.files import write_json
from coordinator.load.checkpoints import checkpoint_folder
from coordinator.load.finishing import validate_statistics
from coordinator.load.reload import ReloadBaseline
from coordinator.load.source import Source, read_source
from coordinator.load.steps import Steps
from coordinator.load.table_check import Boundary, check_tables
from coordinator.stages.stage import Context
from coordinator.targets.baseline import Baseline, Evidence
from coordinator.targets.load_sessions import end_leftover_sessions
from coordinator.targets.target import Target
from coordinator.targets.tidb.baseline import BrBaseline
from shared.errors import Refusal
from shared.scenario.derived import baseline_kind


def baseline_for(context: Context, target: Target, source: Source) -> Baseline:
    if baseline_kind(context.scenario) == "br":
        return BrBaseline(context, target)
    return ReloadBaseline(context, target, source)


def _mark(attempt: Attempt) -> Path:
    return checkpoint_folder(attempt) / "restoring.json"


def is_restoring(attempt: Attempt) -> bool:
    """True from just before a restore drops anything until one has passed its digests."""
    return _mark(attempt).exists()


def check_baseline(context: Context, target: Target) -> None:
    """Raise Refusal unless a restore can be expected to work. Changes nothing."""
    source, taken = _prepared(context)
    baseline_for(context, target, source).check(taken)


def restore_baseline(context: Context, target: Target) -> Evidence:
    """The caller has closed or fenced every pressure session."""
    kind, started_s = baseline_kind(context.scenario), monotonic()
    source, taken = _prepared(context)
    baseline, step = baseline_for(context, target, source), Steps(context.console)
    with step("check_baseline"):
        baseline.check(taken)
    write_json(_mark(context.attempt), {"state": "restoring", "attempt_id": context.attempt.id})
    with step("restore"):
        end_leftover_sessions(target)
        restored = baseline.restore(taken)
    with step("verify_tables"):
        boundary = Boundary.RELOAD if kind == "reload" else Boundary.RESTORE
        tables = check_tables(context, target, source, dict.fromkeys(source, boundary))
    statistics = validate_statistics(target, source)
    _mark(context.attempt).unlink()
    return restored | {
        "kind": kind,
        "seconds": round(monotonic() - started_s, 3),
        "step_seconds": step.seconds,
        "statistics_validated": statistics["validated"],
        "tables": tables,
    }


def _prepared(context: Context) -> tuple[Source, Evidence]:
    attempt = context.attempt
    prepared = attempt.receipt("prepare")
    if not prepared or prepared["status"] != "pass":
        raise Refusal("This attempt has no baseline yet. Run `tipoc prepare` first.")
    if "baseline" in attempt.dropped():
        raise Refusal("Cleanup has dropped this attempt's baseline. Start a new attempt.")
    if baseline_kind(context.scenario) == "br" and prepared["baseline"]["kind"] != "br":
        raise Refusal('Prepare took no BR backup of this world. Set baseline.kind = "reload".')
    return read_source(attempt, prepared), prepared["baseline"]
