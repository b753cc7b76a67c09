"""SET GLOBAL on TiDB, which keeps most values in the cluster, and some in each front end."""

from collections.abc import Collection

from coordinator.engines.mysql.global_variables import MysqlGlobals
from coordinator.targets.global_variables import OF_EACH_SESSION, Variable
from coordinator.targets.target import Target
from shared.db.endpoint import Endpoint
from shared.db.errors import OF_STATEMENTS, tolerating
from shared.db.queries import Connection, query

_IS_NOOP = "SELECT IS_NOOP FROM information_schema.VARIABLES_INFO WHERE VARIABLE_NAME = %s"
_ONLY_FOR_SHOW = (
    "TiDB lists it, but does not heed it. Leave it out. A `before` command can change TiKV's "
    "settings, with SET CONFIG."
)


class TidbGlobals(MysqlGlobals):
    def __init__(self, target: Target, only_for_show: Collection[str]) -> None:
        super().__init__(target)
        self._only_for_show = only_for_show

    def identity(self, at: Endpoint) -> str:
        return "tidb"  # Any front end behind the address can put the cluster's value back.

    def _try(self, connection: Connection, name: str, found: Variable, text: str) -> str | None:
        """TiDB makes a SET's assignments one by one, so only the present value can be tried."""
        if any(name in self._target.dialect.pressure_variables(x) for x in (True, False)):
            return OF_EACH_SESSION
        is_noop = name in self._only_for_show
        with tolerating(*OF_STATEMENTS):
            is_noop = is_noop or query(connection, _IS_NOOP, [name]) == [("YES",)]
        if is_noop:
            return _ONLY_FOR_SHOW
        query(connection, self.statement(name, found.stored).removesuffix(";"))
        return None
