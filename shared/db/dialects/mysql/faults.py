"""The one table that classes the errors of MySQL, MariaDB and TiDB, and of their client."""

from shared.db.errors import DbError, Fault

TLS_ERROR = 2026
COMMIT_HOOK_ERROR = 3100  # The member has left its group, or else the transaction is too large.
_CLIENTS_OWN = range(2000, 3000)
_NUMBERS: dict[Fault, tuple[int, ...]] = {
    Fault.CONFLICT: (
        1020,  # MariaDB: the row changed since the snapshot
        1213,  # deadlock, or a conflict between Galera nodes
        1412,  # the table's definition changed
        1615,  # the statement must be prepared again, which the server does
        1689,  # a lock wait gave way to an exclusive lock
        3058,  # deadlock among named locks
        3101,  # Group Replication: certification failed
        8002,  # TiDB: SELECT FOR UPDATE met a write conflict
        8005,  # TiDB: write conflict, found in its own latches
        8022,  # TiDB: the commit failed, and is safe to retry
        8028,  # TiDB: the schema changed
        8229,  # TiDB: the transaction outlived its locks
        9007,  # TiDB: write conflict
    ),
    Fault.LOCK_TIMEOUT: (1205,),
    Fault.INTERRUPTED: (
        *(1317, 1969, 3024),  # KILL QUERY, and the limits on a statement's time
        8180,  # TiDB: the statement was stopped
        8253,  # TiDB: a resource group took it for a runaway
        9006,  # TiDB: garbage collection passed the transaction's snapshot
    ),
    Fault.THROTTLED: (
        1637,  # InnoDB has no undo slot free
        8176,  # TiDB: the node as a whole is short of memory
        *(8252, 8254),  # TiDB: a resource group's quota, or its watch list
        9008,  # TiDB: a store's limit
    ),
    Fault.UNAVAILABLE: (
        1047,  # Galera: the node is leaving, joining, or without a quorum
        1297,  # NDB: a temporary fault, such as a data node's restart
        3032,  # offline_mode
        COMMIT_HOOK_ERROR,
        *range(3781, 3784),  # Group Replication: held while a new primary applies its backlog
        *range(3796, 3800),  # Group Replication: the member can't give the consistency asked for
        *(8027, 8251),  # TiDB: its schema is out of date, or its resource groups are out of reach
        *range(9001, 9006),  # TiDB: PD or TiKV. ProxySQL uses these too, for its servers.
        *range(9010, 9016),
    ),
    # By its option, its mode, or a transaction's default; or the table, InnoDB or the database is.
    Fault.READ_ONLY: (1290, 1792, 1836, 1036, 1874, 3989),
    Fault.NO_ANSWER: (
        *(1053, 1152, *range(1154, 1162), 1184, 1927, 3169, 4031),  # shutdown, KILL, idle, network
        *(2002, 2003, 2005, 2006, 2013, TLS_ERROR, 2027, 2055),  # as the client library says them
    ),
    Fault.NO_ROOM: (1040, 1135, 1203, 1226),
    Fault.TOO_LARGE: (1197, 3231, 8004),  # For the binary log's cache, a write set, or TiDB.
    Fault.DENIED: (1044, 1142, 1143, 1227, 8121),  # The last is TiDB's, for an UPDATE.
    Fault.NO_TABLE: (1049, 1146),
    Fault.NO_INDEX: (1176,),
    Fault.NO_COLUMN: (1054,),
    Fault.EXISTS: (1007, 1050, 1304, 1396, 1537),  # database, table, routine, account, event
    Fault.UNEXPLAINED: (1105, 1180, 1181),
}
_FAULTS = {number: fault for fault, numbers in _NUMBERS.items() for number in numbers}
# These have no number of their own. From 4000 on, MySQL and MariaDB number their errors apart.
_BY_WORDS = {
    (1105, "pessimistic lock retry limit reached"): Fault.THROTTLED,
    (1105, "writeset size exceeded"): Fault.TOO_LARGE,
    (1180, "wsrep_max_ws_rows"): Fault.TOO_LARGE,
    (1180, "Message too long"): Fault.TOO_LARGE,
    (1290, "NO_ENGINE_SUBSTITUTION"): Fault.REJECTED,
    (4060, "was rolled back"): Fault.CONFLICT,
    (4081, "Connection closed"): Fault.NO_ANSWER,  # The limits on connections' memory.
    (4082, "Connection closed"): Fault.NO_ANSWER,
    (4094, "group_replication_set_as_primary"): Fault.UNAVAILABLE,
}
_EXPIRED = "The account's password has expired. Give it a new one with ALTER USER"
_UNLOCK = "Unlock it with ALTER USER ... ACCOUNT UNLOCK"
_BARS = {
    (1129, "blocked"): "Have the server forget this host's errors, and raise max_connect_errors",
    (1130, "not allowed"): "Create an account that may log in from this host",
    (1820, ""): _EXPIRED,
    (1862, ""): _EXPIRED,
    (3118, "locked"): _UNLOCK,
    (3955, "blocked"): _UNLOCK,
    (4150, "blocked"): "Unblock it with FLUSH PRIVILEGES",
    (4151, "locked"): _UNLOCK,
}


def db_error(number: int, words: str) -> DbError:
    for (shared_number, phrase), fault in _BY_WORDS.items():
        if number == shared_number and phrase in words:
            return DbError(number, words, fault)
    for (shared_number, phrase), cure in _BARS.items():
        if number == shared_number and phrase in words:
            return DbError(number, f"{words.rstrip('.')}. {cure}", Fault.BARRED)
    unlisted = Fault.CLIENT if not number or number in _CLIENTS_OWN else Fault.REJECTED
    return DbError(number, words, _FAULTS.get(number, unlisted))


def from_library(error: Exception) -> DbError:
    """mysqlclient and PyMySQL both give a number and words, or else only words."""
    first, last = (error.args[0], error.args[-1]) if error.args else (0, "")
    return db_error(first if isinstance(first, int) else 0, str(last))
