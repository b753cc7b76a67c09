"""Statements as PostgreSQL is sent them: without hints, or else in their variants."""

from collections.abc import Callable
from functools import cache

from shared.workload.statements import without_hints
from worker.sessions.literals import Spelling, as_sent, filler, literals_with
from worker.transactions.statement import Kind, Statement


def text_value(text: str) -> bytes:
    if "\0" in text:  # libpq would silently end the value there.
        raise ValueError("PostgreSQL's text cannot hold a zero byte")
    return text.encode()


def quote(text: str) -> bytes:
    """A literal that means the same whatever standard_conforming_strings is."""
    inner = text_value(text).replace(b"'", b"''")
    return b"E'%s'" % inner.replace(b"\\", b"\\\\") if "\\" in text else b"'%s'" % inner


LITERAL = literals_with(quote)
# A user's SQL may reckon with a date, which a bare string would not allow.
_TYPED = LITERAL | {Kind.DATE: lambda days: b"%s::date" % LITERAL[Kind.DATE](days)}


@cache
def _own(statement: Statement) -> Statement:
    """The common SQL says IFNULL, because TiDB caches no plan that has COALESCE."""
    common = without_hints(statement.sql).replace("IFNULL(", "COALESCE(")
    return statement.reworded(statement.variants.get("postgresql", common))


@cache
def text_form(statement: Statement) -> Callable[..., bytes]:
    return filler(_own(statement), _TYPED if statement.verbatim else LITERAL)


@cache
def with_markers(statement: Statement) -> str:
    """A name has one number, however often it recurs."""
    numbers = {name: number for number, name in enumerate(statement.parameters, 1)}
    own = _own(statement)
    return as_sent(own, (f"${numbers[name]}" for name in own.used))


SPELLING = Spelling(text_form, with_markers, quote)
# Text takes the type of the column that it meets, or else a CHAR column's index would go unused.
_PARAMETER_TYPES = {
    Kind.INT: "int8",
    Kind.TEXT: "unknown",
    Kind.MONEY: "numeric",
    Kind.RATE: "numeric",
    Kind.TIME: "timestamp",
    Kind.DATE: "date",
}


def parameter_types(statement: Statement) -> list[str]:
    kinds = statement.parameters.items()
    return ["int4" if name in statement.small else _PARAMETER_TYPES[x] for name, x in kinds]
