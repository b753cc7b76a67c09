"""The frozen identities of the statements that a run counts: `type.frame.name`.

Receipts are keyed by them, so none may be renamed, moved or removed.
"""

import re
from typing import Final

_NAMES_BY_FRAME: Final = {
    "broker_volume.f1": "volume",
    "customer_position.f1": "by_tax_id customer accounts",
    "customer_position.f2": "history",
    "market_feed.f1": "price triggered submit remove history",
    "market_watch.f1": "watch_list holdings industry",
    "security_detail.f1": "profile daily last_trade competitors financials news_full news_brief",
    "trade_lookup.f1": "trade settlement history cash",
    "trade_lookup.f2": "trades settlement cash history",
    "trade_lookup.f3": "trades settlement cash history",
    "trade_lookup.f4": "trade lots",
    "trade_order.f1": "account customer broker",
    "trade_order.f2": "permission",
    "trade_order.f3": (
        "company_by_name security_by_issue security_by_symbol company_by_id price type position "
        "lots tax_rate commission charge balance assets"
    ),
    "trade_order.f4": "trade request history",
    "trade_result.f1": "trade type position",
    "trade_result.f2": (
        "account lots summary_insert summary_update lot_history lot_reduce lot_delete "
        "lot_insert summary_delete"
    ),
    "trade_result.f3": "tax_rate tax",
    "trade_result.f4": "security tier commission",
    "trade_result.f5": "trade history broker",
    "trade_result.f6": "settlement credit cash balance",
    "trade_status.f1": "trades names",
    "trade_update.f1": "name set_name trade settlement history cash",
    "trade_update.f2": "trades cash_type set_cash_type settlement cash history",
    "trade_update.f3": "trades settlement cash_name set_cash_name cash history",
    "data_maintenance.f1": (
        "acl set_acl customer_address company_address set_address rating set_rating email "
        "set_email tax_id set_tax_id daily_volume exchange financial news security tax_name "
        "set_tax_name watch_items next_symbol set_watch_item"
    ),
    "trade_cleanup.f1": "pending submitted cancel history clear",
}

# The two that TPC-E lacks: they cancel a sale that the position does not cover.
CANCELLATION_IDS: Final = ("trade_result.f2.cancel", "trade_result.f2.cancel_history")

STATEMENT_IDS: Final[tuple[str, ...]] = (
    *(f"{frame}.{name}" for frame, names in _NAMES_BY_FRAME.items() for name in names.split()),
    *CANCELLATION_IDS,
)

COMMIT: Final = "COMMIT"  # It is timed like a statement, and never counted as one.
OBSERVER: Final = "observer"  # The id of all that tipoc sends only to watch the server.

USER, ANALYTICS = "user.", "analytics."  # A query's ids go on with its name and a number.

_HINTS: Final = re.compile(r" FORCE INDEX \(\w+\)| STRAIGHT_JOIN\b")
_MARK: Final = re.compile(r"/\* tipoc:([a-z0-9_.]+) \*/")


def marked(statement_id: str, sql: str) -> str:
    """The SQL with its id in front, where a slow log or a process list shows it."""
    return f"/* tipoc:{statement_id} */ {sql}"


def without_hints(sql: str) -> str:
    """The SQL with the choice of indexes and of the join order left to the optimizer."""
    return _HINTS.sub("", sql)


def is_of_query(statement_id: str) -> bool:
    return statement_id.startswith((USER, ANALYTICS))


def id_in(sql: str) -> str | None:
    found = _MARK.search(sql)
    return found[1] if found else None
