"""Whether a load passed its checks. The words after one table's ownership mark tell."""

from enum import StrEnum

from shared.db.queries import Connection, query

# It is empty after a load, and no user has TiDB cache it, which would bar an ALTER.
PROOF_TABLE = "trade_request"


class LoadState(StrEnum):
    BEGUN = "load begun"
    PASSED = "load passed"


def comment_of(mark: str, table: str, state: LoadState = LoadState.BEGUN) -> str:
    return f"{mark} {state}" if table == PROOF_TABLE else mark


def load_state(connection: Connection) -> LoadState | None:
    """None for tables that a release before 0.3.0 loaded."""
    sql = (
        "SELECT table_comment FROM information_schema.tables"
        " WHERE table_schema = DATABASE() AND table_name = %s"
    )
    [(comment,)] = query(connection, sql, [PROOF_TABLE])
    return next((state for state in LoadState if comment.endswith(state)), None)
