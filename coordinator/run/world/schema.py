"""Tells declared changes of the schema from those made by hand, and lets no restore undo one."""

from collections.abc import Callable, Sequence

from coordinator.analysis.table_schema import (
    Schema,
    changed_indexes,
    changes_between,
    digest_of,
    in_words,
    may_remake,
    standard_schema,
    with_changes,
)
from coordinator.attempt.environment import Environment
from coordinator.evidence.conditions import RecordedSchema, SchemaChange, WindowSchema
from coordinator.evidence.world_state import EventSql, WorldState
from coordinator.load.after_load import prepared_schema, shown_sql
from coordinator.load.restore import is_restoring
from coordinator.targets.database_lock import end_leftover_sessions
from coordinator.targets.target import Target
from shared.base.errors import Refusal
from shared.base.finding_codes import Code

_MOST_TOLD = 8
_USUAL_CURE = (
    "To keep it, put its statement in schema.after_load, which runs after each restore. "
    "Otherwise, change the table back."
)
# By the kind of part, for those that no statement of schema.after_load may make.
_CURES = {
    "publication": (
        "Change the publication back, or drop it if it is new. To publish the tables through a "
        "restore, make one FOR ALL TABLES, or make it between init and prepare of a new attempt."
    ),
    "policy": "No setting can keep a policy through a restore, so change it back.",
    "rule": "Change the rule back. To keep one, make it between init and prepare of a new attempt.",
}


def cures_for(changes: Sequence[SchemaChange]) -> list[str]:
    cures = {_CURES.get(each.part.partition(" ")[0], _USUAL_CURE) for each in changes}
    return [each for each in (_USUAL_CURE, *_CURES.values()) if each in cures]


class SchemaKeeper:
    """`of_side` is a side's own after_load, in a comparison."""

    def __init__(
        self, env: Environment, target: Target, state: WorldState, write: Callable[[], None]
    ) -> None:
        self._write = write
        self._env, self._target, self._state = env, target, state
        self._standard = standard_schema(env.attempt.layout)
        self._prepared = prepared_schema(env.attempt)
        self._to_keep: list[SchemaChange] = []  # Through the restore that is under way.

    def further_statements(self, of_side: Sequence[str]) -> list[str]:
        """Those that a restore runs beyond prepare's. A side's all run, even those that repeat."""
        of_both = self._env.scenario.schema.after_load
        return [*(sql for sql in of_both if sql not in self._prepared.after_load), *of_side]

    def event_begins(self, statements: Sequence[str]) -> None:
        """It is recorded first, so that a change which outlives a crash is known for an event's."""
        self._state.event_sql.statements.extend(statements)
        self._state.event_sql.unsettled.extend(statements)
        self._write()

    def event_ended(self, statements: Sequence[str], changes: Sequence[SchemaChange]) -> None:
        events = self._state.event_sql
        events.changes.extend(changes)
        for sql in statements:
            events.unsettled.remove(sql)
        self._write()

    def end_unsettled_events(self) -> None:
        if self._state.event_sql.unsettled:
            end_leftover_sessions(self._target, self._env.console)

    def require_restorable(self, of_side: Sequence[str]) -> None:
        if is_restoring(self._env.attempt):
            return  # The tables are as a restore left them half way.
        left, prepared = self._schema(self._recorded), self._schema(self._prepared)
        self._to_keep = [
            each
            for each in self._by_hand(self._target.schema())
            if each.definition != prepared.get((each.table, each.part))
        ]
        new = [x for x in self.further_statements(of_side) if x not in self._recorded.after_load]
        if lost := [x for x in self._to_keep if not may_remake(new, x, left)]:
            raise Refusal(
                " ".join(
                    [
                        "A restore would undo a change that was made by hand.",
                        *in_words(lost, left)[:_MOST_TOLD],
                        *cures_for(lost),
                    ]
                ),
                code=Code.SCHEMA_CHANGED,
            )

    def restored(self, of_side: Sequence[str]) -> None:
        now, further = self._target.schema(), self.further_statements(of_side)
        statements = [*self._prepared.after_load, *further]
        self._state.schema = RecordedSchema(changes_between(self._standard, now), statements)
        self._state.event_sql = EventSql()
        due = with_changes(now if further else self._schema(self._prepared), self._to_keep)
        if unlike := in_words(changes_between(due, now), due):
            text = " ".join(["The restore did not bring the whole schema back.", *unlike])
            self._env.findings.warn(Code.SCHEMA_NOT_RESTORED, text)

    def require_in_effect(self) -> None:
        """For a window without a restore. An attached attempt's tables are as another made them."""
        in_effect, attached = self._recorded.after_load, self._env.attempt.attached_to
        for sql in () if attached else self._env.scenario.schema.after_load:
            if sql not in in_effect:
                shown = shown_sql(sql, self._env.scenario)
                raise Refusal(
                    f"schema.after_load has a statement that has not run: {shown}. "
                    "Add --set pressure.restore=true, which runs it on the restored world."
                )

    def read(self) -> WindowSchema:
        now, left = self._target.schema(), self._schema(self._recorded)
        attached = self._env.attempt.attached_to
        return WindowSchema(
            digest=digest_of(now),
            differences=in_words(changes_between(self._standard, now), self._standard),
            by_hand=in_words(self._by_hand(now), left),
            changed_indexes=changed_indexes(self._standard, now),
            table_options=None if attached else self._env.scenario.schema.table_options or None,
            after_load=self._recorded.after_load,
            earlier_events=list(self._state.event_sql.statements),
        )

    def _by_hand(self, now: Schema) -> list[SchemaChange]:
        left, events = self._schema(self._recorded), self._state.event_sql
        return [
            each
            for each in changes_between(left, now)
            if each not in events.changes
            and not (events.unsettled and may_remake(events.unsettled, each, left))
        ]

    @property
    def _recorded(self) -> RecordedSchema:
        return self._state.schema or self._prepared

    def _schema(self, recorded: RecordedSchema) -> Schema:
        return with_changes(self._standard, recorded.changes)
