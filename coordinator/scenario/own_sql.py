"""Whether the SQL in a scenario's `schema.*` and events is allowed. No answer repeats any of it."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from attrs import frozen

from coordinator.scenario.derived import protocol_of, sides_of
from coordinator.scenario.keys import SIDES, as_side_keys
from coordinator.scenario.model import PressureEvent, Scenario
from coordinator.scenario.sql import postgresql
from coordinator.scenario.sql.options import check_options
from coordinator.scenario.sql.statements import check_statement, unsure_names
from coordinator.scenario.sql.tokens import Cursor, NotAllowed, Token, readings
from coordinator.scenario.urls import parse_url
from coordinator.scenario.values import Mistake
from shared.db.dialects.dialect import ObjectName

PRIVATE_DATABASE = "tipoc"
_STATEMENTS, _OPTIONS = "schema.after_load", "schema.table_options"
# In a comment or in quotes too, since the evidence holds the whole text.
CREDENTIAL = re.compile(
    r"://[^\s/:@]*:[^\s@]+@|\bidentified\s+by\b|(?:password|passwd|\bpwd|access[-_]?key|token)=",
    re.IGNORECASE,
)


class _Grammar(NamedTuple):
    readings: Callable[[str], Iterator[tuple[Token, ...]]]
    check_statement: Callable[..., None]
    check_options: Callable[[Cursor, str], None]
    unsure_names: Callable[[Cursor], Iterator[ObjectName]]


_GRAMMARS = {
    "mysql": _Grammar(readings, check_statement, check_options, unsure_names),
    "postgresql": _Grammar(
        postgresql.readings,
        postgresql.check_statement,
        postgresql.check_options,
        postgresql.unsure_names,
    ),
}


@frozen
class OwnSql:
    key: str
    kind: Literal["statement", "event", "options"]
    which: str  # Among those of its key.
    text: str

    @property
    def is_of_side(self) -> bool:
        return self.key.startswith((*SIDES, "sweep"))

    def problem(self, database: str, protocol: str = "mysql") -> str | None:
        grammar = _GRAMMARS[protocol]
        try:
            for tokens in grammar.readings(self.text):
                if self.kind != "options":
                    # A restore must undo what an event does, as it must what a side does.
                    of_side = self.is_of_side or self.kind == "event"
                    grammar.check_statement(Cursor(tokens), database, of_side=of_side)
                else:
                    grammar.check_options(Cursor(tokens).until(";"), database)
                    _require_end(Cursor(tokens))
            if found := CREDENTIAL.search(self.text):
                sentence = "seems to hold a password, which the evidence would keep. Leave it out."
                raise NotAllowed(sentence, found.start())
        except NotAllowed as refusal:
            where = f", at character {refusal.at + 1:,}," if refusal.at else ""
            return f"{self.which}{where} {refusal.sentence}"
        return None

    def problem_in(self, scenario: Scenario) -> str | None:
        return self.problem(database_of(scenario), protocol_of(scenario))


def _require_end(options: Cursor) -> None:
    options.until(";")
    options.next()
    if options:
        raise options.refusal(f"holds a statement. Put that in {_STATEMENTS}.")


def sql_in(values: Mapping[str, object]) -> Iterator[OwnSql]:
    """`values` are by dotted key, as the reader or a manifest has them."""
    for key, meant, value in as_side_keys(values):
        if meant.endswith(_STATEMENTS) and isinstance(value, list | tuple):
            for number, text in enumerate(value, 1):
                yield OwnSql(key, "statement", f"Statement {number}", str(text))
        elif meant.endswith("pressure.events") and isinstance(value, tuple):
            for event in (each for each in value if isinstance(each, PressureEvent)):
                for number, text in enumerate(event.sql or (), 1):
                    which = f"Statement {number} of the event at {event.at:g}s"
                    yield OwnSql(key, "event", which, text)
        elif key.startswith(_OPTIONS) and isinstance(value, dict):
            for table, text in value.items():
                yield OwnSql(key, "options", f"The text for table {table}", str(text))
        elif key.startswith(_OPTIONS) and value:
            row = key.removeprefix(_OPTIONS).replace(".", " for table ")
            yield OwnSql(key, "options", f"The text{row}", str(value))


def sql_of(scenario: Scenario) -> Iterator[OwnSql]:
    schema = scenario.schema
    yield from sql_in({_OPTIONS: schema.table_options, _STATEMENTS: schema.after_load})
    for prefix, side in sides_of(scenario):
        yield from sql_in({prefix + _STATEMENTS: side.schema.after_load})


def database_of(scenario: Scenario) -> str:
    with suppress(Mistake):
        for url in scenario.target.url:
            return parse_url(url).database
    return PRIVATE_DATABASE


def sql_problems(
    values: Mapping[str, object], scenario: Scenario, stored: Container[str], compares: bool
) -> Iterator[tuple[str, str]]:
    """Each key and its problem. What an earlier release `stored` passes, so that it opens.

    A side's does not if the stage `compares`, since it may reach the other side's trials.
    """
    for each in sql_in(values):
        if each.text in stored and each.kind != "event" and not (each.is_of_side and compares):
            continue
        if problem := each.problem_in(scenario):
            yield each.key, problem


def is_allowed(statement: str, scenario: Scenario) -> bool:
    return not OwnSql(_STATEMENTS, "statement", "", statement).problem_in(scenario)


def unsure_names_in(statement: str, protocol: str) -> set[ObjectName]:
    """Of a statement that is allowed."""
    grammar = _GRAMMARS[protocol]
    return {x for each in grammar.readings(statement) for x in grammar.unsure_names(Cursor(each))}


def is_setting(statement: str) -> bool:
    """Whether it is a SET, which lasts only as long as its session."""
    with suppress(NotAllowed):
        sql = Cursor(next(readings(statement)))
        return bool(sql.sees("SET")) and not sql.sees("SET STATEMENT")
    return bool(re.match(r"SET\s+(?!STATEMENT\b)", statement, re.IGNORECASE))
