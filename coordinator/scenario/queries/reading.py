"""Reads each query's file, parts its SQL into statements, and sees that they are allowed."""

import re
from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from coordinator.scenario.derived import sides_of
from coordinator.scenario.model import Scenario
from coordinator.scenario.own_sql import database_of
from coordinator.scenario.queries.declarations import parser_dialect
from coordinator.scenario.query_keys import LONGEST_QUERY, MOST_QUERY_STATEMENTS, QuerySettings
from coordinator.scenario.urls import parse_url
from coordinator.scenario.values import Mistake
from shared.base.redaction import quotable
from shared.db.connections import dialect_at
from shared.db.endpoint import Endpoint

_SOURCE = re.compile(r"((?:compare\.[ab]\.)?queries\.\w+\.)(sql|file)")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1f\x7f]")
_TOO_LONG = f"A query has at most {LONGEST_QUERY:,} characters. Shorten it."
_judged = attrgetter("sql", "writes", "url")


def rival_of(key: str) -> str | None:
    """`sql` and `file` replace each other, as a later value of one key replaces an earlier."""
    found = _SOURCE.fullmatch(key)
    return found[1] + {"sql": "file", "file": "sql"}[found[2]] if found else None


def with_statements(found: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values with each `file` as its `sql`, so that nobody needs it again; and the problems."""
    values, problems = dict(found), {}
    dialect = parser_dialect(found.get("target.url", ()))
    for source in filter(None, map(_SOURCE.fullmatch, found)):
        key, is_file = source[0], source[2] == "file"
        try:
            given = values.pop(key)
            if is_file and rival_of(key) in found:
                raise Mistake("A query has either sql or file. Leave one of them out.")
            texts = [_text_of(given)] if is_file else given
            values[f"{source[1]}sql"] = _statements(texts, dialect, is_file)
        except Mistake as mistake:
            problems[key] = str(mistake)
    return values, problems


def _text_of(file: str) -> str:
    try:
        with Path(file).open(encoding="utf-8-sig") as opened:
            text = opened.read(LONGEST_QUERY + 1)
    except OSError as error:
        shown = quotable(file, "that file")
        raise Mistake(f"Cannot read {shown}: {error.strerror}. Correct its path.") from None
    except UnicodeDecodeError:
        raise Mistake("The file is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > LONGEST_QUERY:
        raise Mistake(_TOO_LONG)
    if "\0" in text:
        raise Mistake("The file is not UTF-8 text. Save it as UTF-8.")
    if found := _CONTROL.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise Mistake(f"Line {line} of the file holds a control character. Remove it.")
    return text


def _statements(texts: list[str], dialect: str, is_file: bool) -> tuple[str, ...]:
    from coordinator.scenario.queries.sql_text import holds_password, statements_in  # Slow.

    if sum(map(len, texts)) > LONGEST_QUERY:
        raise Mistake(_TOO_LONG)
    try:
        parts = [statements_in(text, dialect) for text in texts]
    except Mistake as mistake:
        raise Mistake(f"It {mistake}") from None
    if any(holds_password(text, dialect) for text in texts):
        raise Mistake("It seems to hold a password, which the evidence would keep. Leave it out.")
    if not (parts and all(parts)):
        raise Mistake("It lacks a statement. Give a SELECT.")
    if not is_file and any(each[1:] for each in parts):
        raise Mistake('One text holds several statements. Give a list: ["SELECT ...", "..."].')
    if len(found := [x for each in parts for x in each]) > MOST_QUERY_STATEMENTS:
        raise Mistake(f"A query has at most {MOST_QUERY_STATEMENTS} statements. Split it.")
    return tuple(found)


def statement_problems(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Each query's table, and what is wrong with one of its statements."""
    pressures = [(prefix, side.pressure) for prefix, side in sides_of(scenario)]
    seen = set()  # Each once, for many cells.
    for prefix, pressure in pressures or [("", scenario.pressure)]:
        for name, query in pressure.queries.items():
            shared = scenario.pressure.queries.get(name)
            is_shared = shared and _judged(shared) == _judged(query)
            table = f"{'' if is_shared else prefix}queries.{name}"
            if (table, _judged(query)) in seen:
                continue
            seen.add((table, _judged(query)))
            for number, text in enumerate(query.sql, 1):
                if problem := _problem_of(text, scenario, query):
                    yield table, f"Statement {number} {problem}"


def _problem_of(text: str, scenario: Scenario, query: QuerySettings) -> str | None:
    from coordinator.scenario.queries.allowed import require_allowed
    from coordinator.scenario.queries.sql_text import parse

    try:
        tree = parse(text, parser_dialect(scenario.target.url)).tree
        require_allowed(tree, _our_schemas(scenario, query), query.writes)
    except Mistake as mistake:
        return str(mistake)
    return None


def _our_schemas(scenario: Scenario, query: QuerySettings) -> set[str]:
    """What may stand before the name of a table of tipoc's: nothing too, in its own database."""
    database = database_of(scenario)
    endpoints = [*map(parse_url, scenario.target.url)] or [Endpoint("", database)]
    names = {name.lower() for each in endpoints for name in dialect_at(each).own_schemas(each)}
    own = {parse_url(url).database.lower() for url in query.url}
    return names if own and database.lower() not in own else names | {""}
