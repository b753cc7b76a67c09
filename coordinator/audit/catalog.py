"""Every check of the two audits, in the order in which a receipt lists them."""

from coordinator.audit.balances import ACCOUNT_BALANCES, BROKER_BALANCES
from coordinator.audit.holdings import (
    LOT_HISTORIES,
    OPEN_LOTS,
    POSITIONS,
    TRADED_POSITIONS,
    lots_changed_by,
)
from coordinator.audit.references import QUOTES, reference_walk
from coordinator.audit.scope import EVERYTHING
from coordinator.audit.tallies import TALLY_CHECKS
from coordinator.audit.trades import LOADED_TRADES, ORPHANS, RUN_TRADES
from coordinator.audit.walk import AuditCheck, RowCheck, Walk
from shared.world.catalog import TABLES

TABLES_EXIST = AuditCheck("tables_exist", f"All {len(TABLES)} tables exist.")
ROWS_GENERATED = AuditCheck("row_counts", "Each table has as many rows as were generated.")
ONLY_REQUESTS_EMPTY = AuditCheck("only_requests_empty", "trade_request is the only empty table.")
# The walks over trades and lots count the other tables, and check their references.
REFERENCE_WALKS = {
    table: reference_walk(table) for table in TABLES if table not in ("trade", "holding", *ORPHANS)
}
_LOAD_WALKS = (
    LOADED_TRADES,
    LOT_HISTORIES,
    OPEN_LOTS,
    POSITIONS,
    TRADED_POSITIONS,
    QUOTES,
    *ORPHANS.values(),
    *REFERENCE_WALKS.values(),
)
LOAD_CHECKS = (
    TABLES_EXIST,
    ROWS_GENERATED,
    ONLY_REQUESTS_EMPTY,
    *BROKER_BALANCES,
    *(check for walk in _LOAD_WALKS for check in walk.checks),
)
# A run's trades may also be cancelled.
EVOLVED_CHECKS = tuple(
    RUN_TRADES.checks[0] if x is LOADED_TRADES.checks[0] else x for x in LOAD_CHECKS
)
LOAD_CHECK_NAMES = tuple(check.name for check in LOAD_CHECKS)

ROWS_UNCHANGED = AuditCheck("row_counts_unchanged", "Only trades and holdings gain or lose rows.")
UNGRANTED_TRADES = Walk(
    key="t_id",
    source="trade WHERE {scope[t_id]}",
    checks=(
        RowCheck("trades_within_grants", "Every new trade has a granted id.", "TRUE", "t_ca_id"),
    ),
)
REQUESTS_LEFT = Walk(
    key="tr_t_id",
    source="trade_request WHERE {scope[tr_t_id]}",
    checks=(RowCheck("no_request_left", "trade_request is empty.", "TRUE", "tr_s_symb"),),
)
# Data-Maintenance rewrites a reference in each of these.
MAINTAINED_WALKS = {table: reference_walk(table) for table in ("customer_taxrate", "watch_item")}
_RUN_WALKS = (
    RUN_TRADES,
    LOT_HISTORIES,
    OPEN_LOTS,
    lots_changed_by(EVERYTHING),
    POSITIONS,
    QUOTES,
    UNGRANTED_TRADES,
    REQUESTS_LEFT,
    *ORPHANS.values(),
    *MAINTAINED_WALKS.values(),
)
RUN_CHECKS = (
    ROWS_UNCHANGED,
    *BROKER_BALANCES,
    *ACCOUNT_BALANCES,
    *(check for walk in _RUN_WALKS for check in walk.checks),
)
RUN_CHECK_NAMES = tuple(check.name for check in (*RUN_CHECKS, *TALLY_CHECKS))
