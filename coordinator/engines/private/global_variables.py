"""The private MariaDB's global variables. One that needs a restart gets one."""

from collections.abc import Mapping

from coordinator.engines.mysql.global_variables import MysqlGlobals
from coordinator.engines.private.server import PrivateServer
from coordinator.targets.global_variables import NEEDS_RESTART, NUMBER, Variable
from coordinator.targets.target import Target
from shared.db.endpoint import Endpoint
from shared.db.queries import query

_AT_START = """
    SELECT LOWER(VARIABLE_NAME), ENUM_VALUE_LIST FROM information_schema.SYSTEM_VARIABLES
    WHERE READ_ONLY = 'YES' AND VARIABLE_TYPE <> 'VARCHAR'
        AND (COMMAND_LINE_ARGUMENT IS NOT NULL OR VARIABLE_NAME = 'LOG_BIN')"""
# They would open the server to others, or leave files that it cannot read without them.
_FIXED = (
    *("extra_port", "port", "skip_", "lower_case_table_names", "aria_block_size", "encrypt_"),
    *("innodb_encrypt", "innodb_force_recovery", "innodb_page_size", "innodb_undo_tablespaces"),
)


class PrivateGlobals(MysqlGlobals):
    outlast_the_stage = False  # The next stage starts the server anew.

    def __init__(self, target: Target, server: PrivateServer) -> None:
        super().__init__(target)
        self._server = server

    def _at_start(self, at: Endpoint) -> dict[str, str | None]:
        """With the choices of each, if it has any."""
        with self._connect(at) as connection:
            return {x: y for x, y in query(connection, _AT_START) if not x.startswith(_FIXED)}

    def problem(self, at: Endpoint, name: str, found: Variable, text: str) -> str | None:
        if (problem := super().problem(at, name, found, text)) != NEEDS_RESTART:
            return problem
        if name not in (at_start := self._at_start(at)):
            return "The private MariaDB cannot be started with another value. Leave it out."
        if choices := at_start[name]:
            is_known = text.lower() in choices.lower().split(",")
            return None if is_known else f"Use one of: {choices.replace(',', ', ')}."
        return None if NUMBER.fullmatch(text) else "Give a number or a size."

    def write(self, at: Endpoint, stored: Mapping[str, str | None]) -> dict[str, str]:
        at_start = self._at_start(at)
        options = {name: text or "" for name, text in stored.items() if name in at_start}
        problem = self._server.restart_with(options) if options else None
        errors = dict.fromkeys(options, problem) if problem else {}
        return errors | super().write(at, {x: y for x, y in stored.items() if x not in options})
