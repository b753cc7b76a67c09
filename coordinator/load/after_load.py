"""`schema.after_load`: the user's statements, and how a prepare resumes among them."""

from collections.abc import Callable, Collection, Sequence

from attrs import evolve, frozen

from coordinator.analysis.table_schema import (
    OPTIONS,
    Schema,
    changes_between,
    shortened_sql,
    standard_schema,
    with_changes,
)
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.conditions import RecordedSchema, SchemaChange
from coordinator.scenario.model import Scenario
from coordinator.scenario.own_sql import is_allowed, is_setting, unsure_names_in
from coordinator.scenario.row_keys import by_table
from coordinator.targets import ownership
from coordinator.targets.database_lock import end_leftover_sessions, enlist
from coordinator.targets.ownership import drop_tables
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.finding_codes import Code
from shared.base.phrases import counted, some
from shared.db.dialects.dialect import Dialect
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query_named
from shared.world.catalog import TABLES


def prepared_schema(attempt: Attempt) -> RecordedSchema:
    """The standard one, for an attempt that has recorded none."""
    load = attempt.load()
    return (load and load.schema) or RecordedSchema()


def shown_sql(sql: str, scenario: Scenario) -> str:
    """One that only an earlier release allowed may hold a secret."""
    return shortened_sql(sql) if is_allowed(sql, scenario) else "not shown"


def run_statements(
    env: Environment,
    target: Target,
    statements: Sequence[str],
    skipped: int = 0,
    on_done: Callable[[int], None] = lambda count: None,
) -> None:
    """All in one session, so a SET is sent even among the first `skipped`."""
    with target.connect(multi_statements=False) as connection:
        enlist(connection, target)
        known = {*TABLES, *ownership.marks(target, connection)}
        for number, sql in enumerate(statements, 1):
            if number <= skipped and not is_setting(sql):
                continue
            shown = shown_sql(sql, env.scenario)
            env.console.say(f"schema.after_load, {number} of {len(statements)}: {shown}")
            subject = f"Statement {number} of schema.after_load ({shown})"
            if said := rejection_of(target.dialect, connection, sql, is_allowed(sql, env.scenario)):
                raise Failure(
                    f"{subject} failed: {said}. Correct it, and run the stage again.",
                    code=Code.AFTER_LOAD_FAILED,
                )
            if problem := _ownership_problem(env.attempt, target, known):
                raise Failure(f"{subject} {problem}", code=Code.AFTER_LOAD_FAILED)
            on_done(max(number, skipped))


def rejection_of(dialect: Dialect, connection: Connection, sql: str, allowed: bool) -> str | None:
    """Runs the statement, unless it would reach what is not tipoc's."""
    for name in unsure_names_in(sql, dialect.protocol) if allowed else ():
        if found := dialect.foreign_object(connection, name):
            return f"it names {found}, which is not of tipoc's tables"
    try:
        rows = query_named(connection, sql)
    except DbError as error:
        if error.is_of_connection:
            raise
        if not allowed:  # What it made outside the tables outlasts a reload.
            return None if error.fault is Fault.EXISTS else f"error {error.code}"
        return error.numbered
    # OPTIMIZE, ANALYZE and their like report a failure in their rows.
    errors = (row for row in rows if str(row.get("Msg_type")).lower() == "error")
    return next((str(row.get("Msg_text")) for row in errors), None)


def _ownership_problem(attempt: Attempt, target: Target, known: set[str]) -> str | None:
    """No mark is put back unasked, since the table under that name may now be another."""
    with target.connect(select_database=False) as connection:
        marks = ownership.marks(target, connection)
    again = "Then correct the statement, and run the stage again."
    if strangers := [name for name in marks if name not in known]:
        return f"made {some(strangers)}, and may alter only tipoc's tables. Drop that. {again}"
    for name in TABLES:
        if name not in marks:
            return f"took table {name} away. Correct it, and run the stage again."
        mark = marks[name]
        if not mark or mark.attempt_id != attempt.id:
            sql = target.dialect.comment_sql(ownership.mark_of(attempt), name)
            return f"removed the ownership mark of table {name}. Put it back with {sql}. {again}"
    return None


@frozen
class _Progress:
    """Schemas are kept as their changes from the standard one."""

    loaded: list[SchemaChange]  # Before the first statement.
    definitions: dict[str, str]
    done: list[str]
    reached: list[SchemaChange]  # After the last of those.


class AfterLoad:
    """The step in prepare. No statement is run twice on one table."""

    def __init__(self, env: Environment, target: Target) -> None:
        self._env, self._target = env, target
        self._wanted = list(env.scenario.schema.after_load)
        self._standard = standard_schema(env.attempt.layout)
        self._path = env.attempt.checkpoints / "after-load.json"
        self._progress = read_part(self._path, _Progress) if self._path.exists() else None

    @property
    def has_begun(self) -> bool:
        return bool(self._progress and self._progress.done)

    def rewind(self, to_import: Collection[str]) -> bool:
        """Unless the statements can go on where they stopped, drop the tables that they changed."""
        if not (progress := self._progress):
            return False
        end_leftover_sessions(self._target, self._env.console)
        now = self._target.schema()
        is_same_start = self._wanted[: len(progress.done)] == progress.done
        if is_same_start and not to_import and self._changes(now) == progress.reached:
            return False
        loaded = with_changes(self._standard, progress.loaded)
        if changed := sorted({each.table for each in changes_between(loaded, now)}):
            self._env.console.say(
                f"schema.after_load starts over, so {counted(len(changed), 'table')} that it had "
                f"changed will be loaded again: {some(changed)}."
            )
            drop_tables(self._target, self._env.attempt, changed)
        self._path.unlink()
        self._progress = None
        return bool(changed)

    def run(self) -> None:
        progress = self._progress or self._begin()

        def record(count: int) -> None:
            reached = self._changes(self._target.schema())
            self._progress = evolve(progress, done=self._wanted[:count], reached=reached)
            write_parts(self._path, self._progress)

        record(len(progress.done))
        run_statements(self._env, self._target, self._wanted, len(progress.done), record)

    def recorded(self) -> RecordedSchema:
        progress = self._progress or self._begin()
        return RecordedSchema(progress.reached, progress.done, progress.definitions)

    def _begin(self) -> _Progress:
        loaded = self._changes(self._target.schema())
        declared = by_table(self._env.scenario.schema.table_options)
        by_hand = {x.table for x in loaded if x.part != OPTIONS or x.table not in declared}
        definitions = {}
        if by_hand:
            with self._target.connect() as connection:
                definitions = self._target.engine.catalog.definitions(connection)
        return _Progress(loaded, {name: definitions[name] for name in sorted(by_hand)}, [], loaded)

    def _changes(self, schema: Schema) -> list[SchemaChange]:
        return changes_between(self._standard, schema)
