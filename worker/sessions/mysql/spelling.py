"""Statements as MySQL, MariaDB and TiDB are sent them."""

from collections.abc import Callable
from functools import cache
from itertools import repeat

from shared.workload.statements import without_hints
from worker.sessions.literals import Spelling, as_sent, filler, literals_with
from worker.transactions.statement import Statement


def quote(text: str) -> bytes:
    """A literal that means the same under every sql_mode, which a backslash would not."""
    if "\\" in text or "\0" in text:
        return b"_utf8mb4 X'%s'" % text.encode().hex().encode()
    return b"'%s'" % text.replace("'", "''").encode()


LITERAL = literals_with(quote)


def with_markers(statement: Statement) -> str:
    return as_sent(statement, repeat("?"))


@cache
def text_form(statement: Statement) -> Callable[..., bytes]:
    return filler(statement, LITERAL)


@cache
def _unhinted(statement: Statement) -> Statement:
    return statement.reworded(without_hints(statement.sql))


_HINTED = Spelling(text_form, with_markers, quote)
_UNHINTED = Spelling(lambda x: text_form(_unhinted(x)), lambda x: with_markers(_unhinted(x)), quote)


def spelling_for(index_hints: bool) -> Spelling:
    return _HINTED if index_hints else _UNHINTED
