"""Each trade against its history, request, settlement, cash and changes to lots."""

from attrs import field, frozen

from coordinator.audit.references import PRICE_BAND, reference_check, reference_walk
from coordinator.audit.scope import AuditSession, Span, through_index
from coordinator.audit.walk import Offenders, RowCheck, Walk, total
from shared.db.queries import Row

SIGNED_QUANTITY = "CASE WHEN tt_is_sell <> 0 THEN -t_qty ELSE t_qty END"
COMPLETED = "(t_st_id = 'CMPT')"


def position_checksum(shares: str, account: str, symbol: str) -> str:
    """Shares, each weighted by a hash of its position, so that rows may be added in any order."""
    return f"SUM({shares} * (1 + @hash[CONCAT({account}, {symbol})]))"


HISTORIES = """(
    SELECT th_t_id, COUNT(*) AS history_rows,
        MAX(CASE WHEN th_st_id = 'PNDG' THEN th_dts END) AS pending_at,
        MAX(CASE WHEN th_st_id = 'SBMT' THEN th_dts END) AS submitted_at,
        MAX(CASE WHEN th_st_id = 'CMPT' THEN th_dts END) AS completed_at,
        MAX(CASE WHEN th_st_id = 'CNCL' THEN th_dts END) AS cancelled_at
    FROM trade_history WHERE {scope[th_t_id]} GROUP BY th_t_id) histories"""
TIME_FALLS = "pending_at > submitted_at OR submitted_at > COALESCE(completed_at, cancelled_at)"
_PATH = "pending_at, submitted_at, completed_at, cancelled_at"
_LATEST_FIRST = "completed_at, cancelled_at, submitted_at, pending_at"

_LOT_CHANGES = f"""(
    SELECT hh_t_id, COUNT(*) AS lot_rows, SUM(hh_after_qty - hh_before_qty) AS shares_moved,
        MIN(hh_after_qty) AS smallest_lot
    FROM {through_index("holding_history", "hh_t_id")}
    WHERE {{scope[hh_t_id]}} GROUP BY hh_t_id) lot_changes"""

# Every join repeats the range, for a server that hashes the whole right side.
_SOURCE = f"""trade
    LEFT JOIN trade_type ON tt_id = t_tt_id
    LEFT JOIN status_type ON st_id = t_st_id
    LEFT JOIN customer_account ON ca_id = t_ca_id
    LEFT JOIN security ON s_symb = t_s_symb
    LEFT JOIN {HISTORIES} ON th_t_id = t_id
    LEFT JOIN {_LOT_CHANGES} ON hh_t_id = t_id
    LEFT JOIN trade_request ON tr_t_id = t_id AND {{scope[tr_t_id]}}
    LEFT JOIN settlement ON se_t_id = t_id AND {{scope[se_t_id]}}
    LEFT JOIN cash_transaction ON ct_t_id = t_id AND {{scope[ct_t_id]}}
    WHERE {{scope[t_id]}}"""

_CHECKS = (
    RowCheck(
        "history_path",
        "A trade's history runs PNDG (unless it is a market order), SBMT, then CMPT or CNCL.",
        broken="""@int[pending_at IS NULL] <> tt_is_mrkt
            OR (submitted_at IS NULL AND COALESCE(completed_at, cancelled_at) IS NOT NULL)
            OR NOT (history_rows @same_as @int[pending_at IS NOT NULL]
                + @int[submitted_at IS NOT NULL]
                + @int[COALESCE(completed_at, cancelled_at) IS NOT NULL])""",
        shows=f"t_tt_id, history_rows, {_PATH}",
    ),
    RowCheck("history_order", "Time never falls along a trade's history.", TIME_FALLS, _PATH),
    RowCheck(
        "history_ends_at_trade",
        "A trade's last history row has the trade's status and time.",
        broken=f"""NOT (t_dts @same_as COALESCE({_LATEST_FIRST}))
            OR t_st_id <> CASE WHEN completed_at IS NOT NULL THEN 'CMPT'
                WHEN cancelled_at IS NOT NULL THEN 'CNCL'
                WHEN submitted_at IS NOT NULL THEN 'SBMT' ELSE 'PNDG' END""",
        shows=f"t_st_id, t_dts, {_PATH}",
    ),
    RowCheck(
        "request_if_pending",
        "Exactly the pending trades have a trade_request row.",
        broken="(t_st_id = 'PNDG') = (tr_t_id IS NULL)",
        shows="t_st_id, tr_t_id",
    ),
    RowCheck(
        "request_repeats_trade",
        "A request has its trade's type, symbol, quantity and bid, and the account's broker.",
        broken="""tr_tt_id <> t_tt_id OR tr_s_symb <> t_s_symb OR tr_qty <> t_qty
            OR tr_bid_price <> t_bid_price OR tr_b_id <> ca_b_id""",
        shows="""t_tt_id, tr_tt_id, t_s_symb, tr_s_symb, t_qty, tr_qty, t_bid_price, tr_bid_price,
            ca_b_id, tr_b_id""",
    ),
    RowCheck(
        "price_if_completed",
        "Exactly the completed trades have a trade price.",
        broken=f"{COMPLETED} = (t_trade_price IS NULL)",
        shows="t_st_id, t_trade_price",
    ),
    RowCheck(
        "settlement_if_completed",
        "Exactly the completed trades have a settlement.",
        broken=f"{COMPLETED} = (se_t_id IS NULL)",
        shows="t_st_id, se_t_id",
    ),
    RowCheck(
        "lot_changes_if_completed",
        "Exactly the completed trades have holding_history rows.",
        broken=f"{COMPLETED} = (hh_t_id IS NULL)",
        shows="t_st_id, lot_rows",
    ),
    RowCheck(
        "cash_if_completed_for_cash",
        "Exactly the completed cash trades have a cash_transaction.",
        broken=f"({COMPLETED} AND t_is_cash <> 0) = (ct_t_id IS NULL)",
        shows="t_st_id, t_is_cash, ct_t_id",
    ),
    RowCheck(
        "cash_repeats_settlement",
        "A cash transaction has the settlement's amount and the trade's time.",
        broken="ct_amt <> se_amt OR ct_dts <> t_dts",
        shows="ct_amt, se_amt, ct_dts, t_dts",
    ),
    RowCheck(
        "margin_only_for_buys",
        "No sell is on margin.",
        broken="tt_is_sell <> 0 AND t_is_cash = 0",
        shows="t_tt_id, t_is_cash",
    ),
    RowCheck(
        "settlement_amount",
        "A settlement is the trade's signed value less charge, commission and withheld tax.",
        broken="""se_amt + t_chrg + t_comm + CASE WHEN ca_tax_st = 1 THEN t_tax ELSE 0 END
            <> CASE WHEN tt_is_sell <> 0 THEN t_qty ELSE -t_qty END * t_trade_price""",
        shows="se_amt, t_tt_id, t_qty, t_trade_price, t_chrg, t_comm, t_tax, ca_tax_st",
    ),
    RowCheck(
        "settlement_due_date",
        "A settlement is due two days after its trade.",
        broken="@day[se_cash_due_date] - @day[t_dts] <> 2",
        shows="t_dts, se_cash_due_date",
    ),
    RowCheck(
        "tax_only_where_owed",
        "Tax is never negative, and only completed trades of taxable accounts have any.",
        broken=f"t_tax <> 0 AND (t_tax < 0 OR ca_tax_st = 0 OR NOT {COMPLETED})",
        shows="t_tax, t_st_id, ca_tax_st",
    ),
    RowCheck(
        "lot_changes_total_trade",
        "A trade's changes to lots add up to its signed quantity.",
        broken=f"shares_moved <> {SIGNED_QUANTITY}",
        shows="t_tt_id, t_qty, shares_moved",
    ),
    RowCheck(
        "no_short_sale",
        "No trade leaves a lot short.",
        broken="smallest_lot < 0",
        shows="smallest_lot",
    ),
    RowCheck(
        "fill_price_in_band",
        "Every trade price is between 20.00 and 30.00.",
        broken=f"t_trade_price NOT BETWEEN {PRICE_BAND}",
        shows="t_trade_price",
    ),
    reference_check("t_tt_id", "trade_type"),
    reference_check("t_st_id", "status_type"),
    reference_check("t_ca_id", "customer_account"),
    reference_check("t_s_symb", "security"),
)

# For each table that hangs on a trade: its trade id, and how many of its rows a walk has met.
_DEPENDENTS = {
    "trade_history": ("th_t_id", "SUM(history_rows)"),
    "trade_request": ("tr_t_id", "COUNT(tr_t_id)"),
    "settlement": ("se_t_id", "COUNT(se_t_id)"),
    "cash_transaction": ("ct_t_id", "COUNT(ct_t_id)"),
    "holding_history": ("hh_t_id", "SUM(lot_rows)"),
}
ORPHANS = {table: reference_walk(table, [column]) for table, (column, _) in _DEPENDENTS.items()}

_TOTALS = {
    "completed": f"COUNT(CASE WHEN {COMPLETED} THEN 1 END)",
    "commission": f"SUM(CASE WHEN {COMPLETED} THEN t_comm ELSE 0 END)",
    "checksum": position_checksum(
        f"CASE WHEN {COMPLETED} THEN {SIGNED_QUANTITY} ELSE 0 END", "t_ca_id", "t_s_symb"
    ),
}
# A stored total needs all of its trades, so a sampled audit adds them up without checking each.
TRADE_TOTALS = Walk(
    key="t_id",
    source="""trade
        LEFT JOIN trade_type ON tt_id = t_tt_id
        LEFT JOIN customer_account ON ca_id = t_ca_id
        WHERE {scope[t_id]}""",
    checks=(),
    totals=_TOTALS,
    totals_by="ca_b_id",
)


def _trades(status: RowCheck) -> Walk:
    totals = {f"{table}_rows": met for table, (_, met) in _DEPENDENTS.items()} | _TOTALS
    return Walk("t_id", _SOURCE, (status, *_CHECKS), totals, totals_by="ca_b_id")


LOADED_TRADES = _trades(
    RowCheck("trades_completed", "Every loaded trade is completed.", f"NOT {COMPLETED}", "t_st_id")
)
RUN_TRADES = _trades(
    RowCheck(
        "trades_finished",
        "Every trade is completed or cancelled.",
        broken="t_st_id NOT IN ('CMPT', 'CNCL')",
        shows="t_st_id",
    )
)


@frozen
class Seen:
    rows: dict[str, int]  # Of each table.
    brokers: list[Row] = field(factory=list)  # The totals of each broker's trades.
    checksum: int = 0  # Of the shares that were traded, less those that are held.


def inspect_trades(walk: Walk, ids: Span, offenders: Offenders, session: AuditSession) -> Seen:
    """Check the trades, and that no row with such an id lacks its trade."""
    brokers = walk.inspect(session, ids, offenders)
    rows = {"trade": total(brokers, "walked")}
    for table, (column, _) in _DEPENDENTS.items():
        # Counting is far cheaper than looking each row's trade up, and as sure.
        [(rows[table],)] = session.query(f"SELECT COUNT(*) FROM {table} WHERE {ids[column]}")
        if rows[table] != total(brokers, f"{table}_rows"):
            ORPHANS[table].inspect(session, ids, offenders)
    return Seen(rows, brokers, total(brokers, "checksum"))
