"""TiDB's own turn to the probes of privileges."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from coordinator.engines.mysql.privileges import FOR_LOAD, Lack, Privileges
from coordinator.targets import ownership
from shared.db.queries import Connection
from shared.world.catalog import TABLES

_FOR_STATISTICS = {
    "mysql.stats_meta": "SHOW STATS_META WHERE Db_name = ''",
    "mysql.stats_histograms": "SHOW STATS_HISTOGRAMS WHERE Db_name = ''",
}


class TidbPrivileges(Privileges):
    def allow_a_load(self) -> bool:
        """On the database itself."""
        with self._subject(loads=True):
            return self._are_granted(FOR_LOAD)

    @contextmanager
    def _subject(self, loads: bool) -> Iterator[None]:
        """TiDB says that a table is missing before it checks a privilege."""
        target, attempt = self._target, self._attempt
        with ExitStack() as stack:
            if owned := ownership.owned_tables(target, attempt):
                table = target.dialect.quote(target.database, owned[0])
                self._names |= {"table": table, "column": TABLES[owned[0]].key[0]}
            elif loads and self._may_scratch():
                scratch = stack.enter_context(ownership.probe_table(target, attempt))
                self._names["table"] = target.dialect.quote(target.database, scratch)
            yield

    def _may_scratch(self) -> bool:
        if ownership.foreign_table_problems(self._target, self._attempt):
            return False  # Such a database is refused, and we write nothing in it.
        return self._are_granted({each: FOR_LOAD[each] for each in ("CREATE", "DROP")})

    def _are_granted(self, probes: Mapping[str, str]) -> bool:
        with self._target.connect(select_database=False) as connection:
            return not self._denied(connection, probes)

    def _lacks(self, connection: Connection, probes: Mapping[str, str]) -> Iterator[Lack]:
        yield from super()._lacks(connection, probes)
        if unreadable := self._denied(connection, _FOR_STATISTICS if probes is FOR_LOAD else {}):
            yield (
                "may not see TiDB's statistics, which tipoc validates after a load or a restore",
                [f"SELECT ON {name}" for name in unreadable],
            )
