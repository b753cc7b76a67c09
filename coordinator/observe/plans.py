"""Asks for each statement's plan, with real inputs, once a window's measured seconds are over."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress

from attrs import evolve

from coordinator.analysis.diagnosis.plans import change_between, problem_of
from coordinator.evidence.side_files import Plan
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.redaction import redact
from shared.db.errors import DbError
from shared.db.queries import Connection, query, query_named
from shared.db.session_settings import SessionSettings
from shared.workload.statements import is_of_query, marked

PATIENCE_S = 5  # For one plan, which may have to wait for a lock.
ALL_WITHIN_S = 30
_PLANNED = ("SELECT", "UPDATE", "DELETE", "WITH")
_log = logging.getLogger(__name__)


class PlanKeeper:
    """For all the windows of a run."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._last: dict[str, Plan] = {}

    def explain(
        self, window: int, examples: Mapping[str, str], sessions: SessionSettings
    ) -> tuple[dict[str, Plan], list[Plan]]:
        """The plans by id, and those of them that are new. `examples` go in order of cost."""
        plans = {id: Plan(window=window, id=id, sql=sql) for id, sql in examples.items()}
        reason = f"The plans took over {ALL_WITHIN_S} s."
        try:
            with self._target.connect(
                read_timeout=PATIENCE_S, multi_statements=False
            ) as connection:
                for name, value in sessions.all_variables.items():  # They may steer the optimizer.
                    with suppress(DbError):
                        query(connection, f"SET SESSION {name} = %s", [value])
                for plan in self._explained(connection, list(plans.values())):
                    plans[plan.id] = plan
        except Exception as error:  # Whatever a server answers, it may not fail the run.
            _log.info("plans", exc_info=not isinstance(error, DbError))
            reason = error.text if isinstance(error, DbError) else redact(str(error))
        new = []
        for id, plan in plans.items():
            last = self._last.get(id)
            if not (plan.steps or plan.reason):
                plans[id] = plan = evolve(plan, reason=reason)
            elif last:
                plans[id] = plan = evolve(plan, change=change_between(last, plan))
            if not last or (
                plan.steps and (plan.change or not last.steps or plan.problem != last.problem)
            ):
                self._last[id] = plan
                new.append(plan)
        return plans, new

    def unexplained(self, window: int, examples: Mapping[str, str]) -> list[Plan]:
        """The SQL alone, for a window that broke off: its server may no longer answer."""
        reason = "The window was cut short, so the server was not asked."
        new = (id for id in examples if id not in self._last)
        return [Plan(window=window, id=id, sql=examples[id], reason=reason) for id in new]

    def _explained(self, connection: Connection, plans: list[Plan]) -> Iterator[Plan]:
        engine = self._target.engine
        deadline_s = monotonic() + ALL_WITHIN_S
        for plan in plans:
            sql = plan.sql.removeprefix(marked(plan.id, ""))
            if not (is_of_query(plan.id) or sql.startswith(_PLANNED)):
                yield evolve(plan, reason="An INSERT has no plan to speak of.")
            elif monotonic() < deadline_s:
                try:
                    rows = query_named(connection, marked(plan.id, f"{engine.explain_sql} {sql}"))
                    rows = engine.annotated_plan(connection, rows)
                except DbError as error:
                    if error.is_of_connection:  # To plan a query, a server may run part of it.
                        self._target.end_statements({connection})
                    yield evolve(plan, reason=error.text)
                    continue
                steps = [[None if x is None else str(x) for x in row.values()] for row in rows]
                found = evolve(plan, columns=list(rows[0]) if rows else [], steps=steps)
                yield evolve(found, problem=problem_of(found))
