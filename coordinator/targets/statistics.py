"""Optimizer statistics: gathering them, and proving that the server really has them."""

from collections.abc import Mapping
from typing import Any, Protocol

from attrs import Factory, frozen
from MySQLdb.connections import Connection


@frozen
class TableStatistics:
    valid: bool
    row_count: int | None  # What the optimizer believes.
    problem: str | None = None  # A sentence, when not valid.
    detail: dict[str, Any] = Factory(dict)


class Statistics(Protocol):
    def analyze(self, connection: Connection, table: str) -> None:
        """Run ANALYZE TABLE, or raise Failure. Several tables are analyzed at once."""

    def validate(
        self, connection: Connection, rows: Mapping[str, int]
    ) -> dict[str, TableStatistics]:
        """Judge each table's statistics against its true row count, which may be 0."""
