"""TiDB closes a table while an import or a restore fills it, and may be slow to open it again."""

import time

from shared.base.errors import Failure
from shared.db.errors import DbError
from shared.db.queries import Connection, query

TABLE_IS_CLOSED = 8258
PATIENCE_S = 60.0
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 2.0


def send_once_open(connection: Connection, sql: str) -> None:
    """Import mode can outlast its job by a moment. Nothing ends Restore mode but BR."""
    deadline_s, pause_s = time.monotonic() + PATIENCE_S, _SHORTEST_PAUSE_S
    while True:
        try:
            query(connection, sql)
            return
        except DbError as error:
            if error.number != TABLE_IS_CLOSED:
                raise
            if _is_restoring(error) or time.monotonic() >= deadline_s:
                raise Failure(closed_table_problem(error)) from error
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)


def closed_table_problem(error: DbError) -> str:
    if _is_restoring(error):
        cure = (
            "A BR restore is filling it, or was killed. If none is running, end it with "
            "`br abort restore db` and the restore's own --db, --pd and --storage"
        )
    else:
        cure = (
            "An import job is filling it, or TiDB has yet to clean up after one. End any that "
            "SHOW IMPORT JOBS lists as running with CANCEL IMPORT JOB, and give TiDB ten minutes"
        )
    return (
        f"TiDB keeps a table closed: {error.text}. {cure}. Then run the stage again. "
        "If the mode stays, start TiDB with repair-mode on and the table in repair-table-list, "
        "and run ADMIN REPAIR TABLE."
    )


def _is_restoring(error: DbError) -> bool:
    return error.text.endswith("Restore")
