"""The engine of the private MariaDB, which a stage may stop, copy and warm."""

from coordinator.attempt.environment import Environment
from coordinator.engines.mysql.engine import MariadbEngine
from coordinator.engines.private.baseline import FileBaseline
from coordinator.engines.private.global_variables import PrivateGlobals
from coordinator.engines.private.server import PrivateServer
from coordinator.scenario.model import BaselineKind
from coordinator.targets.global_variables import GlobalVariables
from coordinator.targets.loading import Baseline
from coordinator.targets.target import Target
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import Fault, tolerating
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES
from shared.world.schema import Kind

_FULLEST = 0.9
_INDEXES = """
    SELECT DISTINCT table_name, index_name FROM information_schema.statistics
    WHERE table_schema = DATABASE() AND index_type = 'BTREE'"""
_SIZES = """
    SELECT table_name, data_length + index_length FROM information_schema.tables
    WHERE table_schema = DATABASE()"""


class PrivateEngine(MariadbEngine):
    def __init__(self, target: Target, server: PrivateServer) -> None:
        super().__init__(target)
        self.server = server

    def require_running(self) -> None:
        self.server.require_running()

    def baseline(self, kind: BaselineKind, env: Environment) -> Baseline:
        if kind == "files":
            return FileBaseline(env, self._target, self.server)
        return super().baseline(kind, env)

    def global_variables(self) -> GlobalVariables:
        return PrivateGlobals(self._target, self.server)

    def warm(self, tables: list[str], threads: int, *, is_cold: bool) -> list[str]:
        if not is_cold:
            with self.server.restarted():
                self.server.stop()
        return warm_buffer_pool(self._target, tables, threads)


def warm_buffer_pool(target: Target, order: list[str], threads: int) -> list[str]:
    """Read every index of as many tables in `order` as fit, and return those tables."""
    with target.connect() as connection:
        [(pool_bytes,)] = query(connection, "SELECT @@innodb_buffer_pool_size")
        sizes, indexes = dict(query(connection, _SIZES)), query(connection, _INDEXES)
    room, tables = _FULLEST * pool_bytes, []
    for table in order:
        if (room := room - sizes[table]) >= 0:
            tables.append(table)
    scans = [(table, index) for table in reversed(tables) for of, index in indexes if of == table]
    target.parallel(_scan, scans, threads)
    return tables


def _scan(connection: Connection, scan: tuple[str, str]) -> None:
    table, index = scan
    columns = TABLES[table].columns if index == "PRIMARY" else {}
    # A blob has pages of its own, which counting the rows would not read.
    blobs = "".join(f", SUM(LENGTH({x}))" for x in columns if columns[x].kind is Kind.BLOB)
    source = f"{quote_name(table)} FORCE INDEX ({quote_name(index)})"
    with tolerating(Fault.NO_INDEX):  # It is IGNORED, so no statement reads it.
        query(connection, f"SELECT COUNT(*){blobs} FROM {source}")
