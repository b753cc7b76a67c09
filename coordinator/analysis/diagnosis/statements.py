"""The rules that name a statement."""

from collections.abc import Iterator

from coordinator.analysis.diagnosis.plans import table_in
from coordinator.analysis.diagnosis.window_facts import (
    DOMINANT_SHARE,
    Causes,
    cost_phrase,
    sure_share,
)
from coordinator.analysis.server_terms import terms_of
from coordinator.evidence.observation import Diagnosis, StatementTime
from coordinator.evidence.window import WindowResult
from shared.base.phrases import counted
from shared.workload.statements import COMMIT
from shared.world.catalog import TABLES

BAD_PLAN_SHARE = 0.03  # Of statement time, for all statements with a bad plan together.
FEWEST_SAMPLES = 10
MOST_NAMED = 3


def bad_plan(window: WindowResult) -> Causes:
    flagged = [each for each in window.statements if each.plan_problem]
    if sum(each.time_share for each in flagged) < BAD_PLAN_SHARE:
        return
    by_problem: dict[str, list[StatementTime]] = {}
    for each in flagged:
        by_problem.setdefault(str(each.plan_problem).partition(" (")[0], []).append(each)
    for problem, (each, *alike) in list(by_problem.items())[:MOST_NAMED]:
        more = f", like those of {counted(len(alike), 'other statement')}" if alike else ""
        cure = _cure_for_plan(window, table_in(problem))
        text = f"{cost_phrase(each)}. Its plan {each.plan_problem}{more}. {cure}"
        yield Diagnosis("slow_statement", text, each.id)


def _cure_for_plan(window: WindowResult, table: str) -> str:
    if mends := list(_mends(window, table)):
        return " ".join(mends)
    if not window.schema or table not in TABLES:
        return "Check that table's indexes and statistics."
    if window.schema.differences:
        return "The schema differs from the standard one, so look at those changes first."
    analyze = terms_of(window).analyze.format(table=table)
    cure = f"The indexes are the standard ones, so renew the statistics: {analyze}."
    lacks_hints = window.server.kind.facts.takes_hints and not window.topology.index_hints
    return f"{cure} Or turn the index hints on again." if lacks_hints else cure


def _mends(window: WindowResult, table: str) -> Iterator[str]:
    if not (window.schema and (declared := TABLES.get(table))):
        return
    changed = {x.part: x.definition for x in window.schema.changed_indexes if x.table == table}
    for index in (*declared.indexes, *declared.late_indexes):
        if (part := f"index {index.name}") in changed:
            found = changed[part]
            state = f"is {found}, and not the standard one" if found else "is missing"
            sql = terms_of(window).mend_index(table, index, found is not None)
            yield f"The {part} {state}. Mend it with: {sql}."


def dominant_statement(window: WindowResult) -> Causes:
    for each in window.statements[:1]:
        is_dominant = sure_share(window, each) >= DOMINANT_SHARE
        if each.id != COMMIT and each.samples >= FEWEST_SAMPLES and is_dominant:
            text = f"{cost_phrase(each)}. Read its plan in the report, and try it by hand."
            yield Diagnosis("slow_statement", text, each.id)
