"""The kinds of server, and what their SQL has in common."""

import re
from enum import StrEnum


class ServerKind(StrEnum):
    MARIADB = "mariadb"
    MYSQL = "mysql"
    TIDB = "tidb"

    @classmethod
    def of(cls, version: str) -> "ServerKind":
        if "TiDB" in version:
            return cls.TIDB
        return cls.MARIADB if "MariaDB" in version else cls.MYSQL


def product_name(version: str) -> str:
    """The others name themselves in their version, and MySQL does not."""
    return f"MySQL {version}" if ServerKind.of(version) is ServerKind.MYSQL else version


def release_of(version: str) -> tuple[int, ...]:
    """Of a MySQL or a MariaDB, such as (10, 11, 6)."""
    return tuple(map(int, re.findall(r"\d+", version.removeprefix("5.5.5-"))[:3]))
