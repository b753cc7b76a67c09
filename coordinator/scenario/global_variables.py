"""`target.global`: what can be told of its names and values without a server."""

import math
import re
from typing import Any

from coordinator.scenario.values import Mistake, Reader
from shared.base.redaction import names_a_secret
from shared.db.session_settings import SessionValue

GLOBAL = "target.global."
# An extension of PostgreSQL puts its own name first.
NAME = re.compile(r"[a-z][a-z0-9_]{0,63}(\.[a-z][a-z0-9_]{0,63})?")
RISK_ALL_DATA = ("fsync", "full_page_writes", "innodb_doublewrite")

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
