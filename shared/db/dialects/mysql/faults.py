"""The one table that classes the errors of MySQL, MariaDB and TiDB, and of their client."""

from shared.db.errors import DbError, Fault

TLS_ERROR = 2026
_CLIENTS_OWN = range(2000, 3000)
_NUMBERS: dict[Fault, tuple[int, ...]] = {
    Fault.CONFLICT: (
        1020,  # MariaDB: the row changed since the snapshot
        1213,  # deadlock
        1412,  # the table's definition changed
        1615,  # the statement must be prepared again, which the server does
        3101,  # Group Replication: certification failed
        8002,  # TiDB: SELECT FOR UPDATE met a write conflict
        8005,  # TiDB: write conflict, found in its own latches
        8022,  # TiDB: the commit failed, and is safe to retry
        8028,  # TiDB: the schema changed
        8229,  # TiDB: the transaction outlived its locks
        9007,  # TiDB: write conflict
    ),
    Fault.LOCK_TIMEOUT: (1205,),
    Fault.INTERRUPTED: (1317, 1969, 3024),
    Fault.THROTTLED: (8252, 9008),  # TiDB: a resource group's quota, or a store's limit.
    # Galera's quorum, or TiDB's PD or TiKV.
    Fault.UNAVAILABLE: (1047, 8027, *range(9001, 9006), *range(9010, 9016)),
    Fault.READ_ONLY: (1290, 1792, 1836),  # By its option, its mode, or a transaction's default.
    Fault.NO_ANSWER: (
        *(1053, 1152, *range(1154, 1162), 1927, 4031),  # shutdown, KILL, idle timeouts, network
        *(2002, 2003, 2005, 2006, 2013, TLS_ERROR, 2027, 2055),  # as the client library says them
    ),
    Fault.NO_ROOM: (1040, 1203, 1226),
    Fault.DENIED: (1044, 1142, 1143, 1227, 8121),  # The last is TiDB's, for an UPDATE.
    Fault.NO_TABLE: (1049, 1146),
    Fault.NO_INDEX: (1176,),
    Fault.NO_COLUMN: (1054,),
    Fault.EXISTS: (1007, 1050, 1304, 1396, 1537),  # database, table, routine, account, event
    Fault.UNEXPLAINED: (1105, 1180),
}
_FAULTS = {number: fault for fault, numbers in _NUMBERS.items() for number in numbers}
# These have no number of their own.
_BY_WORDS = {(1105, "pessimistic lock retry limit reached"): Fault.THROTTLED}


def db_error(number: int, words: str) -> DbError:
    for (shared_number, phrase), fault in _BY_WORDS.items():
        if number == shared_number and phrase in words:
            return DbError(number, words, fault)
    unlisted = Fault.CLIENT if not number or number in _CLIENTS_OWN else Fault.REJECTED
    return DbError(number, words, _FAULTS.get(number, unlisted))


def from_library(error: Exception) -> DbError:
    """mysqlclient and PyMySQL both give a number and words, or else only words."""
    first, last = (error.args[0], error.args[-1]) if error.args else (0, "")
    return db_error(first if isinstance(first, int) else 0, str(last))
