"""Bringing the prepared world back, and proving that it is back."""

from collections.abc import Sequence
from pathlib import Path
from time import monotonic

import msgspec

from coordinator.analysis.table_schema import changes_between
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.files import write_json
from coordinator.evidence.load import FILE_HASHES, HeldTable, Restore, TakenBaseline
from coordinator.load.after_load import prepared_schema, run_statements
from coordinator.load.finishing import gather_statistics, validate_statistics
from coordinator.load.reload import ReloadBaseline
from coordinator.load.source import Content, Source, read_source, sql_threads
from coordinator.load.steps import Steps
from coordinator.load.table_check import Boundary, check_tables
from coordinator.scenario.derived import baseline_kind
from coordinator.targets.database_lock import end_leftover_sessions
from coordinator.targets.loading import Baseline, CannotServe
from coordinator.targets.ownership import LoadState, record_load
from coordinator.targets.target import Target
from shared.base.errors import Refusal


def take_baseline(env: Environment, target: Target, source: Source) -> TakenBaseline:
    """Also marks the load as passed. No BR backup holds that mark: its restore may stop halfway."""
    baseline = _asked_for(env, target, source)
    if baseline.is_exact_copy:  # The server stays stopped afterwards.
        record_load(target, env.attempt, LoadState.PASSED)
        return baseline.take()
    taken = baseline.take()
    record_load(target, env.attempt, LoadState.PASSED)
    return taken


def _asked_for(env: Environment, target: Target, source: Source) -> Baseline:
    if (kind := baseline_kind(env.scenario)) == ReloadBaseline.kind:
        return ReloadBaseline(env, target, source)
    return target.engine.baseline(kind, env)


def _to_restore(env: Environment, target: Target, source: Source, taken: TakenBaseline) -> Baseline:
    baseline = _asked_for(env, target, source)
    return baseline if baseline.can_serve(taken) else ReloadBaseline(env, target, source)


def _mark(attempt: Attempt) -> Path:
    return attempt.checkpoints / "restoring.json"


def is_restoring(attempt: Attempt) -> bool:
    """True from just before a restore drops anything until one has passed its checks."""
    return _mark(attempt).exists()


def check_baseline(env: Environment, target: Target) -> None:
    """Raise Refusal unless a restore can be expected to work. Changes nothing."""
    source, taken = _prepared(env.attempt)
    _to_restore(env, target, source, taken).check(taken)


def restore_baseline(env: Environment, target: Target, further: Sequence[str] = ()) -> Restore:
    """The caller has closed or fenced every pressure session.

    `further` are statements of schema.after_load beyond those that prepare ran.
    """
    started_s, (source, taken) = monotonic(), _prepared(env.attempt)
    baseline, step = _to_restore(env, target, source, taken), Steps(env.console)
    with step("check_baseline"):
        baseline.check(taken)
    write_json(_mark(env.attempt), {"state": "restoring", "attempt_id": env.attempt.id})
    with step("restore"):
        end_leftover_sessions(target, env.console)
        try:
            restored = baseline.restore(taken)
        except CannotServe:
            baseline = ReloadBaseline(env, target, source)
            baseline.check(taken)
            restored = baseline.restore(taken)
        record_load(target, env.attempt, LoadState.BEGUN)
        stale = _finish_tables(env, target, source, baseline, further)
    is_untouched_copy = baseline.is_exact_copy and not further
    if is_untouched_copy:
        tables = {name: _vouched_for_by_files(each) for name, each in source.items()}
    else:
        with step("verify_tables"):
            boundary = Boundary.RELOAD if baseline.imports_again else Boundary.RESTORE
            boundary = Boundary.AFTER_LOAD if further else boundary
            tables = check_tables(env, target, source, dict.fromkeys(source, boundary))
    if stale:
        with step("analyze"):
            gather_statistics(
                env.scenario, env.console, target, {table: source[table] for table in sorted(stale)}
            )
    statistics = validate_statistics(env.console, target, source, target.engine.statistics())
    record_load(target, env.attempt, LoadState.PASSED)
    warmed = None
    if target.private:
        with step("warm"):
            smallest_first = sorted(source, key=lambda table: source[table].bytes)
            threads = sql_threads(env.scenario, target)
            warmed = target.engine.warm(smallest_first, threads, is_cold=is_untouched_copy)
    # While the mark stands, no run can go on without the replicas.
    target.engine.await_column_store(env, [*prepared_schema(env.attempt).after_load, *further])
    _mark(env.attempt).unlink()
    seconds = round(monotonic() - started_s, 3)
    return Restore(
        **msgspec.structs.asdict(restored),
        kind=baseline.kind,
        seconds=seconds,
        step_seconds=step.seconds,
        statistics_validated=statistics.validated,
        tables=tables,
        warmed_tables=warmed,
        balance=target.engine.await_balance(env),
    )


def _vouched_for_by_files(content: Content) -> HeldTable:
    """The files are those in which prepare found this digest."""
    return HeldTable(Boundary.RESTORE.value, [FILE_HASHES], 0, content.rows, content.digest.hex)


def _finish_tables(
    env: Environment, target: Target, source: Source, baseline: Baseline, further: Sequence[str]
) -> set[str]:
    """Returns the tables that need statistics."""
    statements, held = baseline.statements_due(prepared_schema(env.attempt).after_load, further)
    stale = set(source) if baseline.imports_again else set()
    if statements:
        before = target.schema()
        run_statements(env, target, statements, skipped=held)
        stale |= {each.table for each in changes_between(before, target.schema())}
    return stale


def _prepared(attempt: Attempt) -> tuple[Source, TakenBaseline]:
    prepared = attempt.load()
    if not prepared:
        raise Refusal("This attempt has no baseline yet. Run `tipoc prepare` first.")
    if attempt.has_lost_baseline(attempt.dropped()):
        raise Refusal("Cleanup has dropped this attempt's baseline. Start a new attempt.")
    return read_source(attempt, prepared), prepared.baseline
