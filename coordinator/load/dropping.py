"""Drops an attempt's tables, once no import job is left to write to them."""

from collections.abc import Iterable

from coordinator.attempt.folder import Attempt
from coordinator.targets import ownership
from coordinator.targets.target import Target
from coordinator.targets.tidb.jobs import cancel_jobs
from shared.base.dialect import ServerKind, quote_name
from shared.db.queries import query
from shared.world.catalog import TABLES


def drop_tables(target: Target, attempt: Attempt, names: Iterable[str] = TABLES) -> list[str]:
    """Drop those that carry this attempt's mark, and return their names."""
    present = ownership.owned_tables(target, attempt)
    doomed = [name for name in names if name in present]
    with target.connect(select_database=False) as connection:
        if target.kind is ServerKind.TIDB and doomed:
            cancel_jobs(connection, target.database, doomed)
        for name in doomed:
            query(connection, f"DROP TABLE {quote_name(target.database)}.{quote_name(name)}")
    return doomed
