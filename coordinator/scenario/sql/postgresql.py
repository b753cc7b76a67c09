"""The SQL that `schema.*` may hold on PostgreSQL: that on tipoc's tables or their session."""

import re
from collections.abc import Iterator

from coordinator.scenario.sql.names import check_names, take_own_name, take_table
from coordinator.scenario.sql.statements import (
    BEYOND_SESSION,
    ELSEWHERE,
    MOVES_TABLE,
    one_statement,
)
from coordinator.scenario.sql.tokens import Cursor, NotAllowed, Token, grouped
from shared.db.dialects.dialect import ObjectName
from shared.world.catalog import TABLES

OPTIONS = ("WITH", "TABLESPACE", "USING")
_SCHEMA = "public"  # The one that may stand before a name.
_TOKEN = re.compile(
    r"""(?P<skipped>\s+|--[^\r\n]*|/\*(?:(?!/\*).)*?\*/)
    |(?P<name>"(?:[^"]|"")*+")
    |(?P<text>'(?:[^'\\]|\\[^']|'')*+')
    |(?P<word>\d+\.\d*|\w[\w$]*)
    |(?P<unclosed>['"$]|/\*)
    |(?P<sign>.)""",
    re.VERBOSE | re.DOTALL,
)
_UNLISTED = (
    "is not of an allowed kind: ALTER TABLE or INDEX, CREATE or DROP of an index, statistics or a "
    f"trigger, ANALYZE, VACUUM, CLUSTER or REINDEX of a table, or SET for the session. {ELSEWHERE}"
)
_ALTERATIONS = (
    *("ADD", "ALTER", "RENAME COLUMN", "RENAME CONSTRAINT", "VALIDATE", "RESET"),
    *("SET", "CLUSTER ON", "REPLICA IDENTITY", "ENABLE", "DISABLE"),
)
_WITHOUT_TABLE = ("DROP INDEX CONCURRENTLY", "DROP INDEX", "DROP STATISTICS", "ALTER INDEX")
_CASCADES = "has CASCADE, which would also drop what is not tipoc's. Leave that out."
# Each would make later statements reach other tables, or leave these another role's.
_OTHER_SESSIONS = ("role", "session_authorization", "search_path")


def readings(sql: str) -> Iterator[tuple[Token, ...]]:
    """There is only one, as it has no executable comments."""
    tokens = []
    for found in _TOKEN.finditer(sql):
        text, at = found[0], found.start()
        match found.lastgroup:
            case "unclosed":
                raise NotAllowed(
                    "has a quote or a comment that is not closed, a comment within another, a "
                    "dollar quote, or a backslash before a quote. Write a quote within text twice.",
                    at,
                )
            case "name" | "text" as kind:
                tokens.append(Token(kind, text[1:-1].replace(text[0] * 2, text[0]), at))
            case "word" | "sign" as kind:
                tokens.append(Token(kind, text, at))
    yield grouped(tokens)


def check_options(sql: Cursor, database: str) -> None:
    while sql:
        if not sql.take(*OPTIONS) or sql.next().kind == "sign":
            raise sql.refusal(
                "has a table option that is not allowed on PostgreSQL. Use WITH (...), TABLESPACE "
                "or USING. Partitions would be tables that are not tipoc's."
            )


def check_statement(sql: Cursor, database: str, *, of_side: bool) -> None:
    sql = one_statement(sql)
    unlisted = sql.refusal(_UNLISTED)
    if sql.take("SET SESSION", "SET"):
        _check_setting(sql)
    elif sql.take("ALTER TABLE IF EXISTS", "ALTER TABLE"):
        _take_table(sql)
        _check_alterations(sql)
    elif sql.take("CREATE INDEX", "CREATE UNIQUE INDEX"):
        _take_through_table(sql)
    elif sql.take("CREATE TRIGGER", "CREATE OR REPLACE TRIGGER", "DROP TRIGGER"):
        _take_through_table(sql)
        return  # The rest names only a function, which the user has made beforehand.
    elif sql.take(*_WITHOUT_TABLE):
        sql.take("IF EXISTS")
        for each in sql.parts(","):
            # ALTER INDEX would rename a table too, and ALL is every index in a tablespace.
            name = take_own_name(each, _SCHEMA)
            if name.key == "ALL" or name.value.lower() in TABLES or each.sees("ATTACH"):
                raise unlisted
            _refuse_cascade(each)
    elif verb := sql.take("ANALYZE", "ANALYSE", "VACUUM", "CLUSTER", "REINDEX"):
        _check_maintenance(sql, verb, unlisted)
    elif sql and not sql.take("CREATE STATISTICS"):
        raise unlisted
    check_names(sql, _SCHEMA)


def unsure_names(sql: Cursor) -> Iterator[ObjectName]:
    """Those of which only the server can say whether they are of tipoc's tables.

    An index is named without its table. `public.trade` and `"Trade"` may be tables of the user's.
    """
    if sql.take(*_WITHOUT_TABLE):
        sql.take("IF EXISTS")
        yield from map(_take_name, sql.parts(","))
    while sql:
        if sql.peek().kind == "group":
            yield from unsure_names(Cursor(sql.next().inner))
        elif (found := _take_name(sql)).name.lower() in TABLES:
            yield found


def _take_name(sql: Cursor) -> ObjectName:
    def folded(token: Token) -> str:
        return token.value if token.kind == "name" else token.value.lower()

    first = folded(sql.next())
    return ObjectName(folded(sql.next()), first) if sql.take(".") else ObjectName(first)


def _refuse_cascade(sql: Cursor) -> None:
    sql.until("CASCADE")
    if sql:
        raise sql.refusal(_CASCADES)


def _take_table(sql: Cursor) -> None:
    sql.take("ONLY")
    take_table(sql, _SCHEMA)


def _take_through_table(sql: Cursor) -> None:
    sql.until("ON")
    sql.next()
    _take_table(sql)


def _check_setting(sql: Cursor) -> None:
    refusal = sql.refusal(BEYOND_SESSION)
    name = sql.next().value.lower()
    if sql.take("."):  # An extension's.
        sql.next()
    if name in _OTHER_SESSIONS or not sql.take("=", "TO"):
        raise refusal


def _check_alterations(sql: Cursor) -> None:
    for each in sql.parts(","):
        if each.take("DROP"):
            _refuse_cascade(each)
        elif each.sees("SET SCHEMA") or not each.take(*_ALTERATIONS):
            is_move = each.sees("SET", "RENAME", "ATTACH", "DETACH", "INHERIT", "OWNER")
            raise each.refusal(MOVES_TABLE if is_move else _UNLISTED)
        check_names(each, _SCHEMA)


def _check_maintenance(sql: Cursor, verb: str, unlisted: NotAllowed) -> None:
    """Without a table's name, it would work on the whole database."""
    if sql.peek().kind == "group":
        sql.next()
    if verb == "REINDEX" and not sql.take("TABLE"):
        raise unlisted
    while sql.take("FULL", "FREEZE", "VERBOSE", "ANALYZE", "CONCURRENTLY"):
        pass
    _take_table(sql)
    sql.until(",")
    while sql.take(","):
        _take_table(sql)
        sql.until(",")
