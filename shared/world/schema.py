"""What a table's declaration is made of."""

from enum import IntEnum

from attrs import evolve, frozen


class Kind(IntEnum):
    INTEGER = 0
    DECIMAL = 1
    DATE = 2
    DATETIME = 3  # With milliseconds.
    CODE = 4  # Up to eight ASCII characters, none of which needs an escape.
    TEXT = 5
    BLOB = 6


@frozen
class Column:
    kind: Kind
    sql_type: str
    scale: int = 0
    nullable: bool = False
    references: str | None = None  # The table whose primary key this is. No server enforces it.

    def or_null(self) -> "Column":
        return evolve(self, nullable=True)

    def to(self, table: str) -> "Column":
        return evolve(self, references=table)


@frozen
class Index:
    name: str
    columns: tuple[str, ...]
    hinted: bool = False  # A transaction or an audit names it, and so fails without it.


@frozen(eq=False)
class Table:
    name: str
    key: tuple[str, ...]
    columns: dict[str, Column]  # The business columns, in the order of the CSV.
    indexes: tuple[Index, ...] = ()
    late_indexes: tuple[Index, ...] = ()  # Added after the import.


def decimal(digits: int, scale: int) -> Column:
    return Column(Kind.DECIMAL, f"DECIMAL({digits},{scale})", scale)


def code(length: int) -> Column:
    return Column(Kind.CODE, f"CHAR({length})")


def text(length: int) -> Column:
    return Column(Kind.TEXT, f"VARCHAR({length})")


TINYINT = Column(Kind.INTEGER, "TINYINT")
SMALLINT = Column(Kind.INTEGER, "SMALLINT")
INT = Column(Kind.INTEGER, "INT")
BIGINT = Column(Kind.INTEGER, "BIGINT")
DATE = Column(Kind.DATE, "DATE")
DATETIME = Column(Kind.DATETIME, "DATETIME(3)")
BLOB = Column(Kind.BLOB, "MEDIUMBLOB")
