"""A window's queries, as the types of transaction that its plan declares."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from coordinator.scenario.model import PressureSettings, Scenario
from coordinator.scenario.queries.analytics import ANALYTICS
from coordinator.scenario.query_keys import QuerySettings
from coordinator.scenario.urls import parse_url
from shared.db.connections import dialect_at
from shared.db.endpoint import Endpoint
from shared.workload.queries import Input, Query, QueryStatement
from shared.workload.statements import ANALYTICS as OF_ANALYTICS
from shared.workload.statements import USER
from shared.workload.transaction_types import Declaration, Isolation

_MOST_ROWS = 2**62 - 1


class Lane(NamedTuple):
    """Queries that share sessions of their own."""

    key: str  # The table that declares them.
    names: tuple[str, ...]
    settings: QuerySettings


def lanes_of(pressure: PressureSettings) -> list[Lane]:
    running, analytics = pressure.running_queries.items(), pressure.analytics
    lanes = [Lane(f"queries.{name}", (name,), each) for name, each in running if each.sessions]
    if sessions := analytics.sessions:
        settings = QuerySettings(sessions=sessions, url=analytics.url, session=analytics.session)
        lanes.append(Lane("analytics", tuple(ANALYTICS), settings))
    return lanes


def statement_ids_of(pressure: PressureSettings) -> dict[str, tuple[str, ...]]:
    """By the name of each query that runs."""
    ids = {
        name: tuple(f"{USER}{name}.{number}" for number in range(1, len(query.sql) + 1))
        for name, query in pressure.running_queries.items()
    }
    built_in = ANALYTICS if pressure.analytics.sessions else ()
    return ids | {name: (f"{OF_ANALYTICS}{name}.1",) for name in built_in}


def parser_dialect(urls: Sequence[str]) -> str:
    """Of target.url, which the private MariaDB does without."""
    return dialect_at(parse_url(urls[0]) if urls else Endpoint("", "")).parser_dialect


def declarations_of(scenario: Scenario, pressure: PressureSettings) -> tuple[Declaration, ...]:
    """A query that only reads sees one snapshot. One that writes would lose conflicts under it."""
    dialect, found = parser_dialect(scenario.target.url), []
    for name, ids in statement_ids_of(pressure).items():
        if own := pressure.running_queries.get(name):
            query = evolve(_query(own.sql, ids, dialect), rows=_rows(own.rows))
        else:
            own, analytic = QuerySettings(), ANALYTICS[name]
            query = _query([analytic.sql.strip()], ids, dialect)
            query = evolve(query, is_analytic=True, invariant=analytic.invariant)
        level = Isolation.READ_COMMITTED if own.writes else Isolation.REPEATABLE_READ
        found.append(Declaration(name, own.weight or None, own.writes, level, ids, query))
    return tuple(found)


def _query(texts: Sequence[str], ids: Sequence[str], dialect: str) -> Query:
    from coordinator.scenario.queries.sql_text import parse  # The parser is slow to import.

    places: dict[Input, int] = {}
    statements = []
    for text, id in zip(texts, ids, strict=True):
        pieces, inputs, _ = parse(text, dialect)
        used = tuple(places.setdefault(each, len(places)) for each in inputs)
        statements.append(QueryStatement(id, pieces, used))
    return Query(tuple(statements), tuple(places))


def _rows(written: str | None) -> tuple[int, int] | None:
    fewest, _, most = (written or "").partition("..")
    return (int(fewest), int(most or _MOST_ROWS)) if written else None
