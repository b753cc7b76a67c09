"""SET GLOBAL on TiDB, which keeps most values in the cluster, and some in each front end."""

from collections.abc import Collection

from coordinator.engines.mysql.global_variables import MysqlGlobals
from coordinator.scenario.global_variables import TRUTHS, seconds_in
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
_COLLECTS_MORE = (
    "TiDB would then delete old versions that a backup, a changefeed or FLASHBACK may need, and "
    "the old value would not bring them back. Leave it out, or set it yourself."
)


def collects_more(name: str, value: str, text: str) -> bool:
    """Whether the change from `value` to `text` may let garbage collection go further."""
    if name in ("tidb_gc_life_time", "tidb_gc_max_wait_time"):
        old, new = seconds_in(value), seconds_in(text)
        return old is None or new is None or new < old
    return (
        name == "tidb_gc_enable" and TRUTHS.get(value.lower()) != TRUTHS.get(text.lower()) == "on"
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
        if collects_more(name, found.value, text):
            return _COLLECTS_MORE
        is_noop = name in self._only_for_show
        with tolerating(*OF_STATEMENTS):
            is_noop = is_noop or query(connection, _IS_NOOP, [name]) == [("YES",)]
        if is_noop:
            return _ONLY_FOR_SHOW
        query(connection, self.statement(name, found.stored).removesuffix(";"))
        return None
