"""What a user's SQL names: each table must be tipoc's, and no routine another database's."""

from coordinator.scenario.sql.tokens import Cursor, Token
from shared.world.catalog import TABLES

_FOREIGN = f"names something outside tipoc's {len(TABLES)} tables. Name only those."
_WRITES_FILE = "reads or writes a file of the server. Leave that out."
_FROM_IN_ARGUMENTS = ("EXTRACT", "MID", "SUBSTR", "SUBSTRING", "TRIM")
_AFTER_TABLES = (
    *("WHERE", "SET", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "INTO", "RETURNING"),
    *("SELECT", "UNION", "EXCEPT", "INTERSECT", "UPDATE"),
)
_SEQUENCES = ("NEXTVAL", "SETVAL", "NEXT VALUE FOR")


def take_own_name(sql: Cursor, database: str) -> Token:
    """It may have the attempt's database before it, and no other."""
    if sql.peek(1).key == ".":
        if sql.peek().value != database:
            raise sql.refusal(_FOREIGN)
        sql.next()
        sql.next()
    return sql.next()


def take_table(sql: Cursor, database: str) -> None:
    refusal = sql.refusal(_FOREIGN)
    if take_own_name(sql, database).value.lower() not in TABLES:
        raise refusal


def check_names(sql: Cursor, database: str, *, in_tables: bool = False) -> None:
    """Takes all that is left: a query, an expression, or with `in_tables` a list of tables."""
    if in_tables:
        _take_source(sql, database)
    while sql:
        token = sql.peek()
        if sql.sees("OUTFILE", "DUMPFILE", "LOAD_FILE"):
            raise sql.refusal(_WRITES_FILE)
        if sql.sees(*_SEQUENCES) or (token.key == "." and sql.peek(2).kind == "group"):
            raise sql.refusal(_FOREIGN)
        if sql.take("FOR JOIN", "FOR ORDER BY", "FOR GROUP BY"):  # Of an index hint.
            continue
        if sql.take("IS DISTINCT FROM", "IS NOT DISTINCT FROM"):
            continue
        sql.next()
        if token.key in _FROM_IN_ARGUMENTS and sql.peek().kind == "group":
            for argument in Cursor(sql.next().inner).parts("FROM"):
                check_names(argument, database)
        elif token.kind == "group":
            check_names(Cursor(token.inner), database)
        elif token.key in ("REFERENCES", "TABLE"):
            take_table(sql, database)
        elif token.key in ("FROM", "JOIN") or (in_tables and _adds_a_table(token, sql)):
            in_tables = True
            _take_source(sql, database)
        elif token.key in _AFTER_TABLES:
            in_tables = False


def _adds_a_table(token: Token, rest: Cursor) -> bool:
    is_of_a_delete = token.key == "USING" and rest.peek().kind != "group"
    return token.key in (",", "STRAIGHT_JOIN") or is_of_a_delete


def _take_source(sql: Cursor, database: str) -> None:
    sql.take("LATERAL")
    if sql.peek().kind == "group":
        inner = Cursor(sql.next().inner)
        check_names(inner, database, in_tables=not inner.sees("SELECT"))
    elif not sql.take("DUAL"):
        take_table(sql, database)
