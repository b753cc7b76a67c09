"""Which tables MariaDB's bulk insert loads: one statement into an empty table, with no undo log."""

from collections.abc import Sequence

from coordinator.targets.importer import TableSource
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind, release_of
from shared.base.host import usable_cores
from shared.db.queries import query

BULK_SESSION_SQL = "SET SESSION unique_checks = 0, foreign_key_checks = 0"
LARGEST_BYTES = 2**30  # The server sorts the table in its temporary folder.
_SPEED_UP = 1.4
_BYTES_AS_DEAR_AS_A_ROW = 100


def load_cost(source: TableSource) -> int:
    return source.rows * _BYTES_AS_DEAR_AS_A_ROW + source.bytes


def bulk_tables(
    target: Target, sources: Sequence[TableSource], threads: int, least_bytes: int
) -> set[str]:
    """A bulk insert has one session, so a table that would outlast all the others is left out."""
    fitting = [each for each in sources if least_bytes < each.bytes <= LARGEST_BYTES]
    if not (fitting and _is_fit(target)):
        return set()
    at_once = min(threads, usable_cores()) if target.runs_here() else threads
    longest = _SPEED_UP * sum(map(load_cost, sources)) / at_once
    return {each.table for each in fitting if load_cost(each) <= longest}


def _is_fit(target: Target) -> bool:
    """Earlier releases have faults in it, and one large transaction is a burden to replication."""
    release = release_of(target.version)
    is_recent = release >= (11, 4, 5) or (10, 11, 11) <= release < (11,)
    if target.kind is not ServerKind.MARIADB or not is_recent:
        return False
    with target.connect() as connection:
        sql = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'wsrep_on')"
        return all(value == "OFF" for _, value in query(connection, sql))
