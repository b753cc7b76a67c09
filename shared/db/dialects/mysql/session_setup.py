"""The set-up of every connection, so that no default of a server changes a result.

What only shapes speed, such as buffers, optimizer switches and row-lock timeouts, stays the
server's own: that is what a run measures.
"""

from shared.db.errors import DbError, Fault
from shared.db.queries import Queryable, query

LOCK_WAIT_S = 50  # For a table's metadata lock. Servers wait for a day or a year.
# Modes under which tipoc's SQL means something else, so a scenario may not ask for them either.
UNFIT_SQL_MODES = frozenset({"EMPTY_STRING_IS_NULL", "ORACLE", "PAD_CHAR_TO_FULL_LENGTH"})

# Every server has these, and they decide whether it can even list the others.
_FIRST = (
    "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
    f"sql_select_limit = {2**64 - 1}, sql_big_selects = 1"
)
# Each as SHOW VARIABLES writes it. A server is sent those that it has, and only if they differ.
_NEEDED: dict[str, int | float | str] = {
    # How values are read, compared and worked out.
    "character_set_client": "utf8mb4",
    "character_set_connection": "utf8mb4",
    "character_set_results": "utf8mb4",
    "div_precision_increment": 4,
    "max_sort_length": 1024,
    "sql_auto_is_null": "OFF",
    "time_zone": "+00:00",
    # What a transaction is.
    "autocommit": "ON",  # The client library goes by a flag, which MySQL may set wrongly.
    "completion_type": "NO_CHAIN",
    "transaction_isolation": "REPEATABLE-READ",
    "transaction_read_only": "OFF",
    "tx_isolation": "REPEATABLE-READ",
    "tx_read_only": "OFF",
    "tidb_read_staleness": 0,
    "tidb_txn_mode": "pessimistic",
    "wsrep_sync_wait": 7,  # A Galera node first applies what was committed at the others.
    # Which faults pass in silence.
    "sql_notes": "ON",
    "unique_checks": "ON",
}
# Another value can make a statement fail, but changes no result. So a server may refuse these.
_PREFERRED: dict[str, int | float | str] = {
    # Which statements are turned down.
    "alter_algorithm": "DEFAULT",
    "character_set_filesystem": "binary",
    "default_storage_engine": "InnoDB",  # For scratch tables, which a cluster must replicate.
    "sql_safe_updates": "OFF",
    # What ends a statement or a session that is rightly slow.
    "idle_readonly_transaction_timeout": 0,
    "idle_transaction_timeout": 0,
    "idle_write_transaction_timeout": 0,
    "lock_wait_timeout": LOCK_WAIT_S,
    "max_execution_time": 0,
    "max_statement_time": 0.0,
    "net_read_timeout": 30,
    "net_write_timeout": 60,
    "wait_timeout": 28800,
}
PINNED = _NEEDED | _PREFERRED
_REFUSALS = (Fault.DENIED, Fault.REJECTED, Fault.UNEXPLAINED)


def set_up_session(connection: Queryable, server_version: str) -> None:
    # MariaDB's time limit, unlike MySQL's, would cut SHOW short too.
    query(
        connection, f"{_FIRST}, max_statement_time = 0" if "MariaDB" in server_version else _FIRST
    )
    found = query(connection, "SHOW SESSION VARIABLES WHERE Variable_name IN %s", [list(PINNED)])
    unlike = {name: x for name, x in found if str(x).lower() != _shown(PINNED[name]).lower()}
    if not unlike or not _refusal_of(connection, list(unlike)):
        return
    for name, value in unlike.items():
        refusal = _refusal_of(connection, [name])
        if refusal and name not in _PREFERRED:
            words = (
                f"The session's {name} is {value!r}, and tipoc needs {_shown(PINNED[name])!r}, "
                f"which it may not set ({refusal.text}). Make that the server's default"
            )
            raise DbError(refusal.number, words, Fault.BARRED) from refusal


def _refusal_of(connection: Queryable, names: list[str]) -> DbError | None:
    assignments = ", ".join(f"{name} = %s" for name in names)
    try:
        query(connection, f"SET SESSION {assignments}", [PINNED[name] for name in names])
    except DbError as error:
        if error.fault not in _REFUSALS:
            raise
        return error
    return None


def _shown(value: int | float | str) -> str:
    return f"{value:f}" if isinstance(value, float) else str(value)
