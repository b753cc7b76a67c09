"""SET GLOBAL, on MySQL and MariaDB."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from types import MappingProxyType

from MySQLdb.constants import ER

from coordinator.engines.mysql.contact import process_identity
from coordinator.scenario.global_variables import TRUTHS, bytes_in
from coordinator.targets.global_variables import (
    NEEDS_RESTART,
    NUMBER,
    OF_EACH_SESSION,
    UNKNOWN,
    GlobalVariables,
    Variable,
    digits,
    is_same,
)
from coordinator.targets.target import Target
from shared.db.dialects.mysql.dialect import shown
from shared.db.dialects.mysql.session_setup import PINNED
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query
from shared.db.session_settings import SessionValue

POOL = "innodb_buffer_pool_size"
_OF_EACH_SESSION = frozenset({*PINNED, "sql_big_selects", "sql_mode", "sql_select_limit"})
_LINKS = (
    ("innodb_io_capacity", "innodb_io_capacity_max"),
    ("innodb_max_dirty_pages_pct", "innodb_max_dirty_pages_pct_lwm"),
)
# For each variable that takes effect slowly: the status that tells, and its words once it has.
_PROGRESS = {
    POOL: ("Innodb_buffer_pool_resize_status", "^$|complete|did not change|fail|abort"),
    "innodb_redo_log_capacity": ("Innodb_redo_log_resize_status", "^$|^ok"),
}
_NO_SUCH_VALUE = "tipoc_no_such_value"


class MysqlGlobals(GlobalVariables):
    linked = MappingProxyType({a: [b] for pair in _LINKS for a, b in (pair, pair[::-1])})

    def __init__(self, target: Target) -> None:
        self._target = target

    def _connect(self, at: Endpoint) -> Connection:
        return self._target.connect_to(at, select_database=False)

    def identity(self, at: Endpoint) -> str:
        with self._connect(at) as connection:
            return process_identity(connection)

    def read(self, at: Endpoint, names: Collection[str]) -> dict[str, Variable]:
        with self._connect(at) as connection:
            found = {x: str(y) for x, y in shown(connection, "GLOBAL VARIABLES", names).items()}
            # SHOW does not tell NULL from empty text.
            return {
                name: Variable(x, x or query(connection, f"SELECT @@global.{name}")[0][0])
                for name, x in found.items()
            }

    def problem(self, at: Endpoint, name: str, found: Variable, text: str) -> str | None:
        if name in _OF_EACH_SESSION:
            return OF_EACH_SESSION
        with self._connect(at) as connection:
            try:
                return self._try(connection, name, found, text)
            except DbError as error:
                if error.is_of_connection:
                    raise
                return None if _NO_SUCH_VALUE in error.text else _cure(error, at.user)

    def _try(self, connection: Connection, name: str, found: Variable, text: str) -> str | None:
        """A SET checks all of its assignments before it makes any, and the last one here fails."""
        query(connection, "SET SESSION sql_mode = ''")  # A number out of range fails its window.
        assignment = self.statement(name, text).removesuffix(";")
        query(connection, f"{assignment}, SESSION sql_notes = '{_NO_SUCH_VALUE}'")
        return None

    def spelled(self, value: SessionValue, found: Variable) -> str:
        text = digits(Decimal(str(value))) if isinstance(value, float) else str(value)
        truth = TRUTHS.get(text.lower())
        if NUMBER.fullmatch(found.value):
            size = bytes_in(text)
            return str(int(truth == "on")) if truth else text if size is None else digits(size)
        is_switch = found.value in ("ON", "OFF") or isinstance(value, bool)
        return truth.upper() if truth and is_switch else text

    def is_in_effect(self, text: str, found: Variable) -> bool:
        return is_same(text, found.value)

    def write(self, at: Endpoint, stored: Mapping[str, str | None]) -> dict[str, str]:
        errors = {}
        with self._connect(at) as connection:
            for name, text in stored.items():
                try:
                    query(connection, f"SET GLOBAL {name} = %s", [_typed(text)])
                except DbError as error:
                    if error.is_of_connection:
                        raise
                    errors[name] = error.text
        return errors

    def is_settled(self, at: Endpoint, names: Collection[str]) -> bool:
        if not (due := dict(_PROGRESS[name] for name in names if name in _PROGRESS)):
            return True
        with self._connect(at) as connection:
            status = shown(connection, "GLOBAL STATUS", due)
        return all(re.search(done, status.get(x, ""), re.IGNORECASE) for x, done in due.items())

    def statement(self, name: str, stored: str | None) -> str:
        """Only numbers and plain words come here."""
        literal = stored if NUMBER.fullmatch(stored or "") else f"'{stored}'"
        return f"SET GLOBAL {name} = {'NULL' if stored is None else literal};"


def _typed(text: str | None) -> Decimal | str | None:
    """A server turns down a quoted number."""
    return Decimal(text) if text and NUMBER.fullmatch(text) else text


def _cure(error: DbError, user: str) -> str:
    if error.fault is Fault.DENIED:
        return f"The server says: {error.text}. Grant {user} such a privilege ON *.*."
    cures = {
        ER.INCORRECT_GLOBAL_LOCAL_VAR: NEEDS_RESTART,
        ER.LOCAL_VARIABLE: "Only a session has it. Use target.session.",
        ER.UNKNOWN_SYSTEM_VARIABLE: UNKNOWN,
    }
    return cures.get(error.number) or f"The server says: {error.text}. Correct the value."
