"""Whether a server accepts writes."""

from shared.db.queries import Queryable, query

# A privileged account may write in spite of some of these, and would then fork the database.
_SWITCHES = ("innodb_read_only", "read_only", "super_read_only", "tidb_super_read_only")
# What a server answers to a write: by its option, its mode, or its default for transactions.
READ_ONLY_ERRORS = frozenset({1290, 1792, 1836})


def is_read_only(connection: Queryable) -> bool:
    # SHOW, unlike SELECT, stays out of the server's count of statements.
    rows = query(connection, "SHOW GLOBAL VARIABLES WHERE Variable_name IN %s", [_SWITCHES])
    return any(str(value).upper() not in ("OFF", "0") for _, value in rows)
