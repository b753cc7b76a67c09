"""Bringing the prepared world back, and proving that it is back."""

from collections.abc import Sequence
from pathlib import Path
from time import monotonic

import msgspec

from coordinator.analysis.table_schema import changes_between
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.attempt.holdings import has_lost_baseline
from coordinator.evidence.files import write_json
from coordinator.evidence.load import (
    FILE_HASHES,
    BrBackup,
    FileCopy,
    HeldTable,
    Restore,
    TakenBaseline,
)
from coordinator.load.after_load import prepared_schema, run_statements
from coordinator.load.br_baseline import BrBaseline
from coordinator.load.choices import sql_threads
from coordinator.load.file_baseline import FileBaseline
from coordinator.load.finishing import gather_statistics, validate_statistics
from coordinator.load.reload import ReloadBaseline
from coordinator.load.source import Content, Source, read_source
from coordinator.load.steps import Steps
from coordinator.load.table_check import Boundary, check_tables
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import BaselineKind
from coordinator.targets.baseline import Baseline
from coordinator.targets.buffer_pool import warm_buffer_pool
from coordinator.targets.load_proof import LoadState
from coordinator.targets.load_sessions import end_leftover_sessions
from coordinator.targets.ownership import record_load
from coordinator.targets.table_schema import read_schema
from coordinator.targets.target import Target
from coordinator.targets.tidb.balance import await_balance
from shared.base.errors import Refusal


def take_baseline(env: Environment, target: Target, source: Source) -> TakenBaseline:
    """Also marks the load as passed. No BR backup holds that mark: its restore may stop halfway."""
    kind = baseline_kind(env.scenario)
    if kind == "files":  # The server stays stopped afterwards.
        record_load(target, env.attempt, LoadState.PASSED)
    taken = _baseline(kind, env, target, source).take()
    if kind != "files":
        record_load(target, env.attempt, LoadState.PASSED)
    return taken


def _baseline(kind: BaselineKind, env: Environment, target: Target, source: Source) -> Baseline:
    match kind:
        case "br":
            return BrBaseline(env, target)
        case "files":
            return FileBaseline(env, target)
        case "reload":
            return ReloadBaseline(env, target, source)


def _kind_to_restore(env: Environment, target: Target, taken: TakenBaseline) -> BaselineKind:
    kind = baseline_kind(env.scenario)
    if kind != "files" or (isinstance(taken, FileCopy) and FileBaseline(env, target).is_usable()):
        return kind
    return "reload"


def _mark(attempt: Attempt) -> Path:
    return attempt.checkpoints / "restoring.json"


def is_restoring(attempt: Attempt) -> bool:
    """True from just before a restore drops anything until one has passed its checks."""
    return _mark(attempt).exists()


def check_baseline(env: Environment, target: Target) -> None:
    """Raise Refusal unless a restore can be expected to work. Changes nothing."""
    source, taken = _prepared(env)
    _baseline(_kind_to_restore(env, target, taken), env, target, source).check(taken)


def restore_baseline(env: Environment, target: Target, further: Sequence[str] = ()) -> Restore:
    """The caller has closed or fenced every pressure session.

    `further` are statements of schema.after_load beyond those that prepare ran.
    """
    started_s, (source, taken) = monotonic(), _prepared(env)
    kind = _kind_to_restore(env, target, taken)
    baseline, step = _baseline(kind, env, target, source), Steps(env.console)
    with step("check_baseline"):
        baseline.check(taken)
    write_json(_mark(env.attempt), {"state": "restoring", "attempt_id": env.attempt.id})
    with step("restore"):
        end_leftover_sessions(target, env.console)
        restored = baseline.restore(taken)
        record_load(target, env.attempt, LoadState.BEGUN)
        stale = _finish_tables(env, target, source, kind, further)
    if is_untouched_copy := kind == "files" and not further:
        tables = {name: _vouched_for_by_files(each) for name, each in source.items()}
    else:
        with step("verify_tables"):
            boundary = Boundary.RELOAD if kind == "reload" else Boundary.RESTORE
            boundary = Boundary.AFTER_LOAD if further else boundary
            tables = check_tables(env, target, source, dict.fromkeys(source, boundary))
    if stale:
        with step("analyze"):
            gather_statistics(env, target, {table: source[table] for table in sorted(stale)})
    statistics = validate_statistics(env, target, source)
    record_load(target, env.attempt, LoadState.PASSED)
    warmed = None
    if server := target.private_server:
        with step("warm"):
            if not is_untouched_copy:
                with server.restarted():
                    server.stop()
            smallest_first = sorted(source, key=lambda table: source[table].bytes)
            warmed = warm_buffer_pool(target, smallest_first, sql_threads(env, target))
    _mark(env.attempt).unlink()
    seconds = round(monotonic() - started_s, 3)
    return Restore(
        **msgspec.structs.asdict(restored),
        kind=kind,
        seconds=seconds,
        step_seconds=step.seconds,
        statistics_validated=statistics.validated,
        tables=tables,
        warmed_tables=warmed,
        balance=await_balance(env, target),
    )


def _vouched_for_by_files(content: Content) -> HeldTable:
    """The files are those in which prepare found this digest."""
    return HeldTable(Boundary.RESTORE.value, [FILE_HASHES], 0, content.rows, content.digest.hex)


def _finish_tables(
    env: Environment, target: Target, source: Source, kind: BaselineKind, further: Sequence[str]
) -> set[str]:
    """Returns the tables that need statistics. Only a reload lacks prepare's statements."""
    of_prepare = prepared_schema(env).after_load
    statements = [*of_prepare, *further]
    if kind == "reload":
        if statements:
            run_statements(env, target, statements)
        return set(source)
    if not statements:
        return set()
    before = read_schema(target)
    if kind == "files":  # They hold all but what a SET did.
        run_statements(env, target, statements, skipped=len(of_prepare))
    elif further:
        run_statements(env, target, further)
    return {each.table for each in changes_between(before, read_schema(target))}


def _prepared(env: Environment) -> tuple[Source, TakenBaseline]:
    attempt = env.attempt
    prepared = attempt.load()
    if not prepared:
        raise Refusal("This attempt has no baseline yet. Run `tipoc prepare` first.")
    if has_lost_baseline(attempt, attempt.dropped()):
        raise Refusal("Cleanup has dropped this attempt's baseline. Start a new attempt.")
    if baseline_kind(env.scenario) == "br" and not isinstance(prepared.baseline, BrBackup):
        raise Refusal('Prepare took no BR backup of this world. Set baseline.kind = "reload".')
    return read_source(attempt, prepared), prepared.baseline
