"""The server's own count of statements. Only the extension pg_stat_statements keeps one."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import query
from shared.workload.statements import OBSERVER, marked

NO_COUNT = "the extension pg_stat_statements is not in the database postgres, or did not answer"
_PATIENCE_S = 5
# A statement whose text is hidden is another role's, and counts.
_COUNT = r"""SELECT COALESCE(SUM(calls), 0) FROM pg_stat_statements WHERE toplevel
    AND COALESCE(query, '') !~* '^\s*(/\*[^*]*\*/\s*)*(BEGIN|COMMIT|ROLLBACK|SET|SHOW|DEALLOCATE)\M'
"""


def statement_counter(servers: Sequence[Endpoint]) -> Callable[[], int | None]:
    """It is of the whole of each server. A standby does not count the writes that it replays."""

    def count() -> int | None:
        total = 0
        with suppress(DbError):
            for each in servers:
                with connect(each, select_database=False, read_timeout=_PATIENCE_S) as connection:
                    sql = "SELECT to_regclass('pg_stat_statements')"  # So that no error is logged.
                    if query(connection, marked(OBSERVER, sql)) == [(None,)]:
                        return None
                    total += int(query(connection, marked(OBSERVER, _COUNT))[0][0])
            return total
        return None

    return count
