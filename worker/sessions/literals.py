"""Values as SQL text, and statements as functions from values to SQL."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from shared.workload.statements import marked
from worker.transactions.statement import Kind, Statement

EPOCH = datetime(1970, 1, 1)
Values = tuple[Any, ...]
Spell = Callable[[Any], bytes]


def _fixed_point(places: int) -> Spell:
    scale, form = 10**places, b"%%d.%%0%dd" % places

    def spell(value: int) -> bytes:
        digits: bytes = form % divmod(abs(value), scale)
        return digits if value >= 0 else b"-" + digits

    return spell


def _time(milliseconds: int) -> bytes:
    return (EPOCH + timedelta(0, 0, 0, milliseconds)).isoformat(" ", "milliseconds").encode()


def _date(days: int) -> bytes:
    return (EPOCH + timedelta(days)).date().isoformat().encode()


BARE: dict[Kind, Spell] = {
    Kind.INT: b"%d".__mod__,
    Kind.TEXT: str.encode,
    Kind.MONEY: _fixed_point(2),
    Kind.RATE: _fixed_point(5),
    Kind.TIME: _time,
    Kind.DATE: _date,
}


def literals_with(quote: Callable[[str], bytes]) -> dict[Kind, Spell]:
    return BARE | {
        Kind.TEXT: quote,
        Kind.TIME: lambda milliseconds: b"'%s'" % _time(milliseconds),
        Kind.DATE: lambda days: b"'%s'" % _date(days),
    }


@cache
def placeholders(statement: Statement) -> tuple[list[Kind], Callable[[Values], Values] | None]:
    """The kind at each placeholder, and, where a name recurs, how to spread a call's values."""
    names, used = list(statement.parameters), statement.used
    spread = itemgetter(*map(names.index, used)) if used != names else None
    return [statement.parameters[name] for name in used], spread


def as_sent(statement: Statement, markers: Iterable[str], percent: str = "%") -> str:
    """With a marker at each placeholder. COMMIT and its like are their own ids."""
    first, *rest = (piece.replace("%", percent) for piece in statement.pieces)
    sql = "".join([first, *chain.from_iterable(zip(markers, rest, strict=False))])
    return sql if statement.id == statement.sql else marked(statement.id, sql)


def filler(statement: Statement, literal: dict[Kind, Spell]) -> Callable[..., bytes]:
    """From a call's values to its SQL."""
    kinds, spread = placeholders(statement)
    if not spread and all(kind is Kind.INT for kind in kinds):
        numbers = as_sent(statement, repeat("%d"), "%%").encode()
        return lambda *values: numbers % values
    template = as_sent(statement, repeat("%s"), "%%").encode()
    spells = [literal[kind] for kind in statement.parameters.values()]

    def fill(*values: int | str) -> bytes:
        literals = tuple([spell(value) for spell, value in zip(spells, values, strict=True)])
        return template % (spread(literals) if spread else literals)

    return fill


class Spelling(NamedTuple):
    """How a protocol writes a statement out: filled in as text, and for preparing."""

    text_form: Callable[[Statement], Callable[..., bytes]]
    with_markers: Callable[[Statement], str]
    quote: Callable[[str], bytes]
