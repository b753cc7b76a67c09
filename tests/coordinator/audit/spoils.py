"""Ways to spoil one row, each with the check that must then name it."""

from contextlib import contextmanager

from attrs import field, frozen

from shared.db.queries import query, query_named
from shared.world.catalog import TABLES

# How a table's row is found from a trade, so that a spoil can aim at the trades of a run.
_FROM_TRADE = {
    "trade": "trade",
    "trade_request": "trade JOIN customer_account ON ca_id = t_ca_id",
    "trade_history": "trade JOIN trade_history ON th_t_id = t_id",
    "settlement": "trade JOIN settlement ON se_t_id = t_id",
    "cash_transaction": "trade JOIN cash_transaction ON ct_t_id = t_id",
    "holding_history": "trade JOIN holding_history ON hh_t_id = t_id",
    "holding": "trade JOIN holding ON h_t_id = t_id",
    "holding_summary": "trade JOIN holding_summary ON hs_ca_id = t_ca_id AND hs_s_symb = t_s_symb",
    "customer_account": "trade JOIN customer_account ON ca_id = t_ca_id",
    "broker": "trade JOIN customer_account ON ca_id = t_ca_id JOIN broker ON b_id = ca_b_id",
}
STRAY_TRADE = 900_000_000_000_000


@frozen
class Spoil:
    check: str
    table: str
    changes: dict = field(factory=dict)  # SQL for each changed column. With none, the row goes.
    where: str = "TRUE"
    names: str = "t_id={t_id}"  # Filled from the row as it was, and its trade.
    adds: bool = False  # The changed row joins the old one.

    def __str__(self):
        how = "add" if self.adds else ",".join(self.changes) or "delete"
        return f"{self.check}-{self.table}-{how}"


@contextmanager
def spoiled(connection, spoil, above_trade_id=0):
    """Yields the text by which the check should name the row, and mends it afterwards."""
    table = TABLES[spoil.table]
    source = f"{table.name} WHERE TRUE"
    if table.name in _FROM_TRADE:
        source = f"{_FROM_TRADE[table.name]} WHERE t_id > {above_trade_id}"
    changed = "".join(f", {sql} AS new_{column}" for column, sql in spoil.changes.items())
    [row] = query_named(connection, f"SELECT *{changed} FROM {source} AND {spoil.where} LIMIT 1")
    old = {} if spoil.adds else {column: row[column] for column in table.columns}
    new = spoil.changes and {c: row.get(f"new_{c}", row.get(c)) for c in table.columns}
    _replace(connection, table, old, new)
    try:
        yield spoil.names.format(**row)
    finally:
        _replace(connection, table, new, old)


def _replace(connection, table, old, new):
    if old:
        match = " AND ".join(f"{column} = %s" for column in table.key)
        query(connection, f"DELETE FROM {table.name} WHERE {match}", [old[c] for c in table.key])
    if new:
        query(connection, f"INSERT INTO {table.name} VALUES %s", [tuple(new.values())])


def request(check, names="t_id={t_id}", **wrong):
    repeated = {f"tr_{c}": f"t_{c}" for c in ("tt_id", "s_symb", "qty", "bid_price")}
    changes = repeated | {"tr_t_id": "t_id", "tr_b_id": "ca_b_id"} | wrong
    return Spoil(check, "trade_request", changes, names=names, adds=True)


def stray(table, column):
    names = f"{column}={STRAY_TRADE}"
    return Spoil(f"{column}_resolves", table, {column: STRAY_TRADE}, names=names, adds=True)


def dangling(table, column):
    """A reference to nothing."""
    value = "7777777" if TABLES[table].columns[column].sql_type == "BIGINT" else "?!"
    return Spoil(f"{column}_resolves", table, {column: f"'{value}'"}, names=f"{column}={value}")


DONE = "t_st_id = 'CMPT'"
MARKET_BUY = f"{DONE} AND t_tt_id = 'TMB'"
LIMIT_BUY = f"{DONE} AND t_tt_id = 'TLB'"
EXEMPT = "t_ca_id IN (SELECT ca_id FROM customer_account WHERE ca_tax_st = 0)"
WITHHELD = "t_ca_id IN (SELECT ca_id FROM customer_account WHERE ca_tax_st = 1)"
OPENS_A_LOT = "hh_h_t_id = t_id AND t_id IN (SELECT h_t_id FROM holding)"
POSITION = "hs_ca_id={t_ca_id}, hs_s_symb={t_s_symb}"
CANCELLED = {"t_st_id": "'CNCL'"}

IN_BOTH = [
    Spoil("broker_trade_count", "broker", {"b_num_trades": "b_num_trades + 1"}, names="{b_id}"),
    Spoil("broker_trade_count", "broker", where=DONE, names="b_id={b_id}"),
    Spoil("broker_trade_count", "broker", {"b_id": "77"}, DONE, "b_id=77", adds=True),
    Spoil("broker_commission", "broker", {"b_comm_total": "b_comm_total + 0.01"}, names="{b_id}"),
    Spoil("history_path", "trade_history", where=f"{LIMIT_BUY} AND th_st_id = 'PNDG'"),
    Spoil("history_path", "trade_history", where=f"{MARKET_BUY} AND th_st_id = 'SBMT'"),
    Spoil("history_path", "trade_history", {"th_st_id": "'PNDG'"}, MARKET_BUY, adds=True),
    Spoil("history_path", "trade_history", {"th_st_id": "'CNCL'"}, DONE, adds=True),
    Spoil("history_path", "trade_history", {"th_st_id": "'ODD'"}, DONE, adds=True),
    *(
        Spoil("history_order", "trade_history", {"th_dts": "t_dts + INTERVAL '1' SECOND"}, where)
        for where in (f"{DONE} AND th_st_id = 'PNDG'", f"{DONE} AND th_st_id = 'SBMT'")
    ),
    Spoil("history_ends_at_trade", "trade", {"t_dts": "t_dts + INTERVAL '0.001' SECOND"}),
    Spoil("history_ends_at_trade", "trade", CANCELLED, DONE),
    Spoil("request_if_pending", "trade", {"t_st_id": "'PNDG'"}),
    request("request_if_pending"),
    request("request_repeats_trade", tr_qty="t_qty + 1"),
    request("request_repeats_trade", tr_b_id="ca_b_id + 1"),
    Spoil("price_if_completed", "trade", {"t_trade_price": "NULL"}, DONE),
    Spoil("price_if_completed", "trade", CANCELLED, DONE),
    Spoil("settlement_if_completed", "settlement"),
    Spoil("settlement_if_completed", "trade", CANCELLED, DONE),
    Spoil("lot_changes_if_completed", "holding_history", where=MARKET_BUY),
    Spoil("lot_changes_if_completed", "trade", CANCELLED, DONE),
    Spoil("cash_if_completed_for_cash", "cash_transaction"),
    Spoil("cash_if_completed_for_cash", "trade", {"t_is_cash": "0"}, f"{DONE} AND t_is_cash = 1"),
    Spoil("cash_repeats_settlement", "cash_transaction", {"ct_amt": "ct_amt + 0.01"}),
    Spoil(
        "cash_repeats_settlement", "cash_transaction", {"ct_dts": "ct_dts + INTERVAL '1' SECOND"}
    ),
    Spoil("margin_only_for_buys", "trade", {"t_is_cash": "0", "t_tt_id": "'TSL'"}),
    Spoil("settlement_amount", "settlement", {"se_amt": "se_amt - 0.01"}),
    Spoil("settlement_amount", "trade", {"t_tax": "t_tax + 0.01"}, f"{DONE} AND {WITHHELD}"),
    Spoil("settlement_due_date", "settlement", {"se_cash_due_date": "DATE(t_dts)"}),
    Spoil("tax_only_where_owed", "trade", {"t_tax": "-0.01"}, f"{DONE} AND {WITHHELD}"),
    Spoil("tax_only_where_owed", "trade", {"t_tax": "0.01"}, f"{DONE} AND {EXEMPT}"),
    Spoil("tax_only_where_owed", "trade", {"t_tax": "0.01"} | CANCELLED, WITHHELD),
    Spoil("lot_changes_total_trade", "holding_history", {"hh_after_qty": "hh_after_qty + 1"}),
    Spoil("no_short_sale", "holding_history", {"hh_after_qty": "-100"}),
    Spoil("fill_price_in_band", "trade", {"t_trade_price": "30.01"}, DONE),
    Spoil("lot_history_totals_lot", "holding", {"h_qty": "h_qty + 1"}),
    Spoil("lot_history_totals_lot", "holding"),
    Spoil("lot_has_history", "holding_history", where=OPENS_A_LOT),
    Spoil("lot_opened_by_trade", "holding", {"h_ca_id": "h_ca_id + 1"}),
    Spoil("lot_opened_by_trade", "holding", {"h_s_symb": "'?!'"}),
    Spoil(
        "lot_opened_by_trade", "holding", {"h_t_id": STRAY_TRADE}, names=str(STRAY_TRADE), adds=True
    ),
    Spoil("lot_is_long", "holding", {"h_qty": "0"}),
    Spoil("position_totals_lots", "holding_summary", {"hs_qty": "hs_qty + 1"}, names=POSITION),
    Spoil("position_totals_lots", "holding_summary", names=POSITION),
    Spoil("position_is_long", "holding_summary", {"hs_qty": "0"}, names=POSITION),
    Spoil("quote_in_band", "last_trade", {"lt_price": "19.99"}, names="lt_s_symb={lt_s_symb}"),
    *(dangling("trade", column) for column in ("t_tt_id", "t_st_id", "t_ca_id", "t_s_symb")),
    stray("trade_history", "th_t_id"),
    stray("settlement", "se_t_id"),
    stray("cash_transaction", "ct_t_id"),
    stray("holding_history", "hh_t_id"),
    stray("holding_history", "hh_h_t_id"),
    request("tr_t_id_resolves", f"tr_t_id={STRAY_TRADE}", tr_t_id=STRAY_TRADE),
]


def dangling_in(*tables):
    return [
        dangling(table, name)
        for table in tables
        for name, column in TABLES[table].columns.items()
        if column.references
    ]


def detail_of_failed(results, name):
    [result] = (result for result in results if result.name == name)
    assert not result.passed, result.detail
    return result.detail


def failures(results):
    return {result.name: result.detail for result in results if not result.passed}
