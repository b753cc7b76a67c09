"""The one table that classes the errors of PostgreSQL, and of its client."""

import re

from shared.db.errors import DbError, Fault

CANNOT_CONNECT = "08001"
CONNECTION_LOST = "08006"
LOGIN_REFUSED = "28000"
WRONG_PASSWORD = "28P01"
NO_DATABASE = "3D000"
NO_PRIVILEGE = "42501"
TOO_MANY_CONNECTIONS = "53300"
IN_USE = "55006"
# A SQLSTATE, or the two characters of its class.
_STATES: dict[Fault, tuple[str, ...]] = {
    Fault.CONFLICT: (
        "40001",  # serialization failure, or a standby's conflict with recovery
        "40P01",  # deadlock
    ),
    Fault.LOCK_TIMEOUT: ("55P03",),
    Fault.INTERRUPTED: ("57014", "72000"),  # a cancel or statement_timeout; snapshot too old
    Fault.THROTTLED: ("53200",),  # out of memory, or of room in the lock table
    Fault.UNAVAILABLE: ("57P03",),  # starting up, recovering or shutting down
    Fault.READ_ONLY: ("25006",),
    Fault.NO_ANSWER: (
        "08",
        *("57P01", "57P02", "57P04"),  # ended by an administrator, a crash or DROP DATABASE
        *("25P03", "25P04", "57P05"),  # the limits on an idle session, and on a transaction
    ),
    Fault.NO_ROOM: (TOO_MANY_CONNECTIONS,),
    Fault.DENIED: (NO_PRIVILEGE,),
    Fault.NO_TABLE: (NO_DATABASE, "3F000", "42P01"),  # database, schema, table
    Fault.NO_COLUMN: ("42703",),
    Fault.EXISTS: ("42P04", "42P06", "42P07", "42710", "42723"),
    Fault.UNEXPLAINED: ("40003", "58", "XX"),  # outcome unknown; I/O errors; internal errors
}
_FAULTS = {state: fault for fault, states in _STATES.items() for state in states}
# libpq gives no SQLSTATE for a login that failed, only the words of the server or the pooler.
_LOGINS = {
    r"password authentication failed|SASL authentication failed": WRONG_PASSWORD,
    r'database ".*" does not exist|no such database': NO_DATABASE,
    r"permission denied for database": NO_PRIVILEGE,
    r"too many (clients|connections)|connection slots are reserved|no more connections": "53300",
    r"the database system is|not currently accepting connections": "57P03",
    r"terminating connection|server login has been failing|cannot connect": CONNECTION_LOST,
}
_SERVERS_WORDS = re.compile(r"[^\s:]+:  (.*)")  # They follow their severity.
_OWN_PREFIX = re.compile(r"\A(connection (failed|is bad): )?(connection to server .*? failed: )?")
_NO_PASSWORD = "no password supplied"
_OF_TLS = re.compile(r"certificate|does not support SSL|private key")


def db_error(sqlstate: str, words: str) -> DbError:
    fault = _FAULTS.get(sqlstate) or _FAULTS.get(sqlstate[:2], Fault.REJECTED)
    return DbError(0, " ".join(words.split()).rstrip("."), fault, sqlstate)


def login_error(text: str) -> DbError:
    """From what libpq says of a connection that it could not make."""
    line = text.strip().partition("\n")[0]
    if said := _SERVERS_WORDS.search(line):
        states = (state for words, state in _LOGINS.items() if re.search(words, said[1]))
        return db_error(next(states, LOGIN_REFUSED), said[1])
    if _NO_PASSWORD in line:
        return db_error(WRONG_PASSWORD, "the server asks for a password")
    return db_error(CANNOT_CONNECT, _OWN_PREFIX.sub("", line))


def is_of_tls(error: DbError) -> bool:
    return error.sqlstate == CANNOT_CONNECT and bool(_OF_TLS.search(error.text))
