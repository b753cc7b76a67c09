"""An open connection to any kind of server, and statements on it."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

CONNECT_TIMEOUT_S = 10
Row = dict[str, Any]  # The server's, by column name.


class Queryable(Protocol):
    def run(self, sql: str, args: Sequence[Any] | None) -> tuple[list[str], list[Any]]:
        """The names of the columns, and the rows. Raises DbError.

        Each %s stands for a value, and one that is a list or a tuple makes `IN %s` work.
        """


class Connection(Queryable, Protocol):
    """It is in autocommit, and its methods raise DbError."""

    @property
    def is_open(self) -> bool: ...

    def as_sql(self, value: Any) -> str: ...

    def use(self, database: str) -> None: ...

    def require_alive(self) -> None:
        """Ask in a way that the server does not count as a statement."""

    def fileno(self) -> int: ...

    def close(self) -> None: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...


def query(connection: Queryable, sql: str, args: Sequence[Any] | None = None) -> list[Any]:
    """Run one statement, and return its rows as tuples."""
    return connection.run(sql, args)[1]


def query_named(connection: Queryable, sql: str, args: Sequence[Any] | None = None) -> list[Row]:
    """Run one statement, and return its rows by column name."""
    names, rows = connection.run(sql, args)
    return [dict(zip(names, row, strict=True)) for row in rows]
