"""The kinds of server, and the facts about each that judging needs."""

import re
from enum import StrEnum
from typing import NamedTuple


class ServerKind(StrEnum):
    MARIADB = "mariadb"
    MYSQL = "mysql"
    POSTGRESQL = "postgresql"
    TIDB = "tidb"

    @classmethod
    def of(cls, version: str) -> "ServerKind":
        if version.startswith("PostgreSQL"):
            return cls.POSTGRESQL
        if "TiDB" in version:
            return cls.TIDB
        return cls.MARIADB if "MariaDB" in version else cls.MYSQL

    @property
    def facts(self) -> "Facts":
        return _FACTS[self]


class Facts(NamedTuple):
    product: str
    storage: str  # Two servers' settings and counters compare only if this is the same.
    family: str = "MySQL"  # Servers of one family share the names of variables, and their DDL.
    takes_hints: bool = True
    prepared_form: str = "binary protocol"  # Its name for what the tuned transport speaks.
    full_redo_share: float = 1.0  # A healthy server never lets its redo log fill this far.
    can_be_formal: bool = False  # It has IMPORT INTO and BR.
    counts_rows_exactly: bool = False  # Its statistics do, where others only estimate.


_FACTS = {
    ServerKind.MARIADB: Facts("MariaDB", "InnoDB", full_redo_share=0.97),
    ServerKind.MYSQL: Facts("MySQL", "InnoDB", full_redo_share=0.85),
    ServerKind.POSTGRESQL: Facts(
        "PostgreSQL",
        "PostgreSQL",
        "PostgreSQL",
        takes_hints=False,
        prepared_form="extended protocol",
    ),
    ServerKind.TIDB: Facts("TiDB", "TiKV", can_be_formal=True, counts_rows_exactly=True),
}


def product_name(version: str) -> str:
    """The others name themselves in their version, and MySQL does not."""
    return f"MySQL {version}" if ServerKind.of(version) is ServerKind.MYSQL else version


def release_of(version: str) -> tuple[int, ...]:
    """Such as (10, 11, 6). Of a PostgreSQL, only the first two mean anything."""
    return tuple(map(int, re.findall(r"\d+", version.removeprefix("5.5.5-"))[:3]))
