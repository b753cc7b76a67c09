import re

from shared.workload.statements import id_in
from tests.support.statements import STATEMENTS
from worker.sessions.mysql.spelling import spelling_for

HINT = re.compile(r"\b(FORCE|USE|IGNORE) (INDEX|KEY)\b|STRAIGHT_JOIN|/\*\+")


def test_without_hints_each_statement_keeps_its_id_and_no_hint():
    hinted, unhinted = (spelling_for(each).with_markers for each in (True, False))
    assert sum(bool(HINT.search(hinted(each))) for each in STATEMENTS) > 20
    for statement in STATEMENTS:
        assert not HINT.search(unhinted(statement))
        assert id_in(unhinted(statement)) == statement.id
        assert HINT.search(hinted(statement)) or unhinted(statement) == hinted(statement)
