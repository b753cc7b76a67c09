"""The part that sends the SQL of events, and notices when any event changes the schema."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve

from coordinator.analysis.table_schema import Schema, changes_between, in_words, with_changes
from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import WindowResult
from coordinator.load.after_load import rejection_of
from coordinator.run.parts.part import Part
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.world.schema import SchemaKeeper
from coordinator.targets.database_lock import enlist
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.redaction import redact
from shared.db.errors import DbError
from shared.db.queries import Connection

_PATIENCE_S = 3  # For a reading of the schema, since an event may have frozen the server.


class EventSchema(Part):
    """Each event's thread calls `run_sql` and `after_event`."""

    def __init__(self, target: Target, keeper: SchemaKeeper) -> None:
        self._target, self._keeper = target, keeper
        self._seen: Schema = {}
        self._changes: list[str] = []
        self._reading = threading.Lock()
        self._connections: set[Connection] = set()
        self._answered: dict[Sequence[str], Schema] = {}  # With the schema that each began on.
        self._stopped = False

    def before(self) -> None:
        self._seen = self._target.schema()

    def run_sql(self, statements: Sequence[str]) -> str | None:
        """All in one session. Returns a sentence if one did not succeed."""
        before = self._seen
        try:
            self._keeper.event_begins(statements)
            problem = self._send(statements)
        except DbError as error:
            return redact(f"Its SQL got no answer, and may still take effect: {error.numbered}.")
        except (Failure, OSError) as failure:
            return f"Its SQL was stopped. {failure}"
        self._answered[statements] = before
        return problem

    def _send(self, statements: Sequence[str]) -> str | None:
        with self._target.connect(multi_statements=False) as connection:
            self._connections.add(connection)
            enlist(connection, self._target)  # So that the next run can end it, after a crash.
            for number, sql in enumerate(statements, 1):
                if self._stopped:
                    raise Failure("The run has ended.")
                if said := rejection_of(self._target.dialect, connection, sql, allowed=True):
                    which = f"Statement {number} of its SQL" if statements[1:] else "Its SQL"
                    return redact(f"{which} was rejected: {said.rstrip('.')}.")
        return None

    def after_event(self, statements: Sequence[str]) -> None:
        """What can't be read now is found by a later reading, and at the latest by the audit's."""
        with suppress(DbError, Failure):
            self._read(connect_timeout=_PATIENCE_S, read_timeout=_PATIENCE_S)
            if before := self._answered.pop(statements, None):
                self._keeper.event_ended(statements, changes_between(before, self._seen))

    def stop(self) -> None:
        self._stopped = True
        self._target.end_statements(self._connections.copy())

    def audit(self, checks: list[CheckResult], totals: FleetTotals) -> None:
        self._read()

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        changes = list(dict.fromkeys(self._changes))
        return evolve(result, schema=result.schema and evolve(result.schema, in_window=changes))

    def _read(self, **patience: Any) -> None:
        with self._reading, self._target.connect(**patience) as connection:
            before, now = self._seen, self._target.engine.catalog.schema(connection)
            changes = changes_between(before, now)
            self._seen = with_changes(before, changes)  # A table may be away for a moment.
            self._changes += in_words(changes, before)
