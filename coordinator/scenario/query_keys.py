"""The keys of [queries.NAME] and of [analytics]."""

import re
from typing import Annotated, Any

from attrs import Factory, field, frozen

from coordinator.scenario import values as read
from coordinator.scenario.row_keys import read_statements, read_weight
from coordinator.scenario.urls import read_replica_urls
from coordinator.scenario.values import Key, Mistake
from shared.base.phrases import counted
from shared.db.session_settings import SessionValue

MOST_QUERIES = 32
MOST_QUERY_STATEMENTS = 32
LONGEST_QUERY = 64 * 2**10  # Characters, over all of its statements.
MOST_CARDS = 40_000  # Of all queries together.
MOST_QUERY_SESSIONS = 1024

_sessions = read.integer(0, MOST_QUERY_SESSIONS)
_Urls = Annotated[tuple[str, ...], Key(read_replica_urls, free_text=True, is_address=True)]


def _read_rows(value: Any) -> str:
    found = re.fullmatch(r"([0-9]{1,15})\s*(\.\.\s*([0-9]{1,15})?)?", read.text(value))
    if not found or (found[3] and int(found[3]) < int(found[1])):
        raise Mistake('Write a count such as 1, or a range in quotes such as "1..10" or "1..".')
    return f"{int(found[1])}..{(found[3] or '') if found[2] else int(found[1])}"


@frozen
class QuerySettings:
    # One statement, or a list of them that runs as one transaction.
    sql: Annotated[tuple[str, ...], Key(read_statements, free_text=True)] = ()
    # A file that holds the SQL, with semicolons between its statements.
    file: Annotated[str | None, Key(read.text, free_text=True, is_path=True)] = None
    weight: Annotated[int | None, Key(read_weight)] = None  # Its cards in the deck.
    sessions: Annotated[int | None, Key(_sessions)] = None  # Of its own, over all workers.
    # The most executions that its sessions start in a second.
    rate: Annotated[float | None, Key(read.number(0.0001, 1e9))] = None
    url: _Urls = field(default=(), repr=False)  # Where its sessions go, if not to the primary.
    session: dict[str, SessionValue] = Factory(dict)  # Variables for its sessions.
    writes: Annotated[bool, Key(read.boolean)] = False  # Whether it may change your own tables.
    # How many rows its last statement must return or match, such as "1..10".
    rows: Annotated[str | None, Key(_read_rows)] = None


def _analytics_departure(sessions: int) -> str:
    return f"Analytic queries run in {counted(sessions, 'session')}."


@frozen
class AnalyticsSettings:
    # Sessions that run the built-in analytic queries in turn, over all workers.
    sessions: Annotated[int, Key(_sessions, departure=_analytics_departure)] = 0
    url: _Urls = field(default=(), repr=False)  # Where they go, if not to the primary.
    session: dict[str, SessionValue] = Factory(dict)  # Variables for those sessions.


def query_departure(name: str, query: QuerySettings) -> str:
    how = f"a weight of {query.weight}" if query.weight else counted(query.sessions or 0, "session")
    return f"The query {name} has {how}{', and writes' if query.writes else ''}."
