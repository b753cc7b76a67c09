"""Drops an attempt's tables, once no import job is left to write to them."""

from collections.abc import Iterable

from coordinator.attempt.folder import Attempt
from coordinator.targets import ownership
from coordinator.targets.table_modes import send_once_open
from coordinator.targets.target import Target
from coordinator.targets.tidb.jobs import cancel_jobs
from shared.base.dialect import ServerKind
from shared.base.errors import Failure
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault
from shared.world.catalog import TABLES

DROP_LIMIT_S = 600  # TiDB waits for a metadata lock without any limit of its own.


def drop_tables(target: Target, attempt: Attempt, names: Iterable[str] = TABLES) -> list[str]:
    """Drop those that carry this attempt's mark, and return their names."""
    present = ownership.owned_tables(target, attempt)
    doomed = [name for name in names if name in present]
    with target.connect(select_database=False, read_timeout=DROP_LIMIT_S) as connection:
        if target.kind is ServerKind.TIDB and doomed:
            cancel_jobs(connection, target.database, doomed)
        for name in doomed:
            try:
                send_once_open(
                    connection, f"DROP TABLE {quote_name(target.database)}.{quote_name(name)}"
                )
            except DbError as error:
                if error.fault not in (Fault.LOCK_TIMEOUT, Fault.NO_ANSWER):
                    raise
                raise Failure(
                    f"Table {name} could not be dropped: {error.text}. If another client "
                    "has a transaction open on it, end that. Then run the stage again."
                ) from error
    return doomed
