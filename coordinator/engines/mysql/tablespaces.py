"""What InnoDB's files take on disk. A table's statistics leave out free and compressed pages."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from coordinator.targets.loading import SizesUnknown
from shared.base.phrases import some
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import OF_STATEMENTS, DbError, Fault, tolerating
from shared.db.queries import Connection, query

_OPTIONS = """
    SELECT table_name, create_options FROM information_schema.tables
    WHERE table_schema = DATABASE()"""
_PUNCHES_HOLES = re.compile(r"PAGE_COMPRESSED|\bCOMPRESSION=", re.IGNORECASE)
_VIEW = """
    SELECT table_name FROM information_schema.tables WHERE table_schema = 'information_schema'
    AND table_name IN ('INNODB_SYS_TABLESPACES', 'INNODB_TABLESPACES')"""


def allocated_bytes(connection: Connection, tables: Collection[str]) -> dict[str, int]:
    try:
        files = _files(connection)
        options = (row for row in query(connection, _OPTIONS) if row[0] in tables)
        if sparse := [name for name, text in options if _PUNCHES_HOLES.search(text or "")]:
            _flush(connection, sparse)
            files = _files(connection)
    except DbError as error:
        if error.fault is Fault.DENIED:
            raise SizesUnknown("the account lacks the privilege PROCESS") from error
        raise
    if missing := [name for name in tables if not files[name]]:
        raise SizesUnknown(f"the server shows no InnoDB file of its own for {some(missing, 3)}")
    return {name: files[name] for name in tables}


def _files(connection: Connection) -> Counter[str]:
    """By table, with all of its partitions."""
    folders, found = _folder_names(connection), Counter[str]()
    for (view,) in query(connection, _VIEW):
        sql = f"SELECT name, allocated_size FROM information_schema.{view}"
        for name, size in query(connection, sql):
            folder, _, file = name.partition("/")
            if folder in folders:
                found[file.partition("#")[0]] += size or 0
    return found


def _folder_names(connection: Connection) -> set[str]:
    """MySQL shows the database's name, and MariaDB its spelling in the file system."""
    [(name, ignores_case)] = query(connection, "SELECT DATABASE(), @@lower_case_table_names")
    names = {name, name.lower()} if ignores_case else {name}
    with tolerating(*OF_STATEMENTS):
        sql = "SELECT CONVERT(CAST(CONVERT(%s USING filename) AS BINARY) USING ascii)"
        names |= {query(connection, sql, [each])[0][0] for each in names}
    return names


def _flush(connection: Connection, tables: list[str]) -> None:
    """Such a page takes its final room only as it is written."""
    try:
        query(connection, f"FLUSH TABLES {', '.join(map(quote_name, tables))} FOR EXPORT")
    except DbError as error:
        raise SizesUnknown(
            "compressed pages must first be flushed, which takes RELOAD and LOCK TABLES"
        ) from error
    finally:
        with suppress(DbError):
            query(connection, "UNLOCK TABLES")
