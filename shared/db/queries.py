"""Statements on an open connection. Code that only describes SQL needs no client library."""

from collections.abc import Sequence
from typing import Any, Protocol

Row = dict[str, Any]  # The server's, by column name.
NO_SUCH_INDEX = 1176  # A hint names one that the table lacks.


class Queryable(Protocol):
    def cursor(self) -> Any: ...

    def literal(self, value: Any) -> Any: ...


def query(connection: Queryable, sql: str, args: Sequence[Any] | None = None) -> list[Any]:
    """Run one statement, and return its rows as tuples."""
    with connection.cursor() as cursor:
        cursor.execute(sql, args)
        return list(cursor.fetchall())


def query_named(connection: Queryable, sql: str, args: Sequence[Any] | None = None) -> list[Row]:
    """Run one statement, and return its rows by column name."""
    with connection.cursor() as cursor:
        cursor.execute(sql, args)
        names = [column[0] for column in cursor.description or ()]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
