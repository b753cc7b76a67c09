"""`target.global`: what can be told of its names and values without a server."""

import math
import re
from decimal import Decimal
from typing import Any

from coordinator.scenario.values import Mistake, Reader, duration
from shared.base.phrases import SIZE_UNITS
from shared.base.redaction import names_a_secret
from shared.db.session_settings import SessionValue

GLOBAL = "target.global."
# An extension of PostgreSQL puts its own name first.
NAME = re.compile(r"[a-z][a-z0-9_]{0,63}(\.[a-z][a-z0-9_]{0,63})?")
TRUTHS = {"on": "on", "true": "on", "yes": "on", "1": "on"}
TRUTHS |= {"off": "off", "false": "off", "no": "off", "0": "off"}

# What a change can do that putting the old value back does not undo.
_LASTING_HARM = {
    "let a crash destroy all of the server's data": "fsync full_page_writes innodb_doublewrite",
    "make the server overlook damage to its data, or spread it": """
        data_sync_retry ignore_checksum_failure ignore_invalid_pages ignore_system_indexes
        innodb_checksum_algorithm innodb_corrupt_table_action innodb_force_recovery
        zero_damaged_pages""",
    "delete logs that a replica or a recovery needs": """
        binlog_expire_logs_auto_purge binlog_expire_logs_seconds binlog_space_limit
        expire_logs_days idle_replication_slot_timeout max_binlog_total_size max_slot_wal_keep_size
        relay_log_purge slave_connections_needed_for_purge wal_keep_size wal_summary_keep_time""",
    "make a replica lose its place, or differ from its primary for good": """
        gtid_binlog_state gtid_purged gtid_slave_pos replica_exec_mode slave_exec_mode
        sql_replica_skip_counter sql_slave_skip_counter wsrep_on""",
    "rewrite every table on the server": "innodb_encrypt_tables",
}

_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(?:([KMGTP])(?:I?B|I)?|B)")
_AMOUNT = re.compile(r"(-?[0-9]{1,20}(\.[0-9]{1,20})?) ?([A-Za-z%]{0,3})")
_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# Their names do not show that they may hold a password.
_WITH_SECRETS = re.compile(
    r".*(_command|_conninfo|_options|_uri|_url)|init_(connect|slave|replica)"
)
# tipoc could then not run, or not log in to put the old value back.
_SHUT_OUT = re.compile(
    r"(super_|innodb_|tidb_super_|tidb_restricted_)?read_only|default_transaction_read_only"
    r"|offline_mode|require_secure_transport|ssl|wsrep_reject_queries"
)


def _value(value: Any) -> SessionValue:
    """Only the server knows whether "10m" is a size or a time, so a unit stays as it is typed."""
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = value.strip() if isinstance(value, str) else ""
    if amount := _AMOUNT.fullmatch(text):
        number, fraction, unit = amount.groups()
        return number + unit if unit else float(number) if fraction else int(number)
    if not _WORD.fullmatch(text):
        raise Mistake('Give a number, a size such as "512M", or a single word such as "off".')
    return text


def as_typed(value: SessionValue) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def bytes_in(text: str) -> Decimal | None:
    size = _SIZE.fullmatch(text.upper())
    return Decimal(size[1]) * SIZE_UNITS.get(size[2], 1) if size else None


def seconds_in(text: str) -> float | None:
    try:
        return float(duration(0, math.inf)(text))
    except Mistake:
        return None


def are_equal(first: SessionValue, second: SessionValue) -> bool:
    """However each is spelled. A bare number may count bytes, but its unit of time is unknown."""
    return not _meanings(first).isdisjoint(_meanings(second))


def _meanings(value: SessionValue) -> set[object]:
    text = as_typed(value).lower()
    word = TRUTHS.get(text, text)
    if not isinstance(value, str):
        return {word, value}
    seconds = seconds_in(text)
    found = (word, bytes_in(text), None if seconds is None else (seconds, "s"))
    return {each for each in found if each is not None}


def lasting_harm(name: str) -> str | None:
    return next((harm for harm, names in _LASTING_HARM.items() if name in names.split()), None)


def _refusing(why: str) -> Reader:
    def read(_value: Any) -> None:
        raise Mistake(why)

    return read


def reader_of_global(name: str) -> Reader | None:
    if not NAME.fullmatch(name):
        return None
    if names_a_secret(name) or _WITH_SECRETS.fullmatch(name):
        return _refusing(
            "This variable may hold a password, and tipoc prints and records the values that it "
            "changes. Set it yourself."
        )
    if _SHUT_OUT.fullmatch(name):
        return _refusing("This variable could shut tipoc out of the server. Leave it out.")
    return _value
