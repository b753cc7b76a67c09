"""What several transactions do to a trade: price it, match it to lots, and move its status."""

from collections.abc import Sequence

from worker.transactions.statement import MONEY, RATE, Statement, exactly

Lot = tuple[int, int, int]  # The trade that opened it, its shares and its price.
LotChange = tuple[int, int, int]  # The lot, and its shares before and after.

# Always oldest first: a backward scan would lock a row of the neighbouring position.
LOTS_SQL = """
    SELECT h_t_id, h_qty, h_price FROM holding FORCE INDEX (i_holding_ca_symb_dts)
    WHERE h_ca_id = {account:int} AND h_s_symb = {symbol:text} ORDER BY h_dts, h_t_id"""
POSITION_SQL = """
    SELECT hs_qty FROM holding_summary
    WHERE hs_ca_id = {account:int} AND hs_s_symb = {symbol:text}"""


def close_lots(
    lots: Sequence[Lot], shares: int, price_cents: int, is_lifo: bool
) -> tuple[list[LotChange], int, int]:
    """Set `shares`, negative in a sale, against lots of the other sign.

    Returns the changes, the gain in cents, and the shares that found no lot.
    """
    changes, gain_cents = [], 0
    for lot, held, opening_cents in reversed(lots) if is_lifo else lots:
        closed = min(held, -shares) if held > 0 else max(held, -shares)
        changes.append((lot, held, held - closed))
        gain_cents += closed * (price_cents - opening_cents)
        shares += closed
        if not shares:
            break
    return changes, gain_cents, shares


def tax_rate(id: str) -> Statement:
    return Statement(
        id,
        expect=exactly(1),
        reads=[RATE],
        sql="""
        SELECT STRAIGHT_JOIN SUM(tx_rate) FROM customer_taxrate JOIN taxrate ON tx_id = cx_tx_id
        WHERE cx_c_id = {customer:int}""",
    )


def commission_rate(id: str) -> Statement:
    return Statement(
        id,
        expect=exactly(1),
        reads=[MONEY],
        sql="""
        SELECT cr_rate FROM commission_rate
        WHERE cr_c_tier = {tier:int} AND cr_tt_id = {type:text} AND cr_ex_id = {exchange:text}
            AND cr_from_qty <= {quantity:int} AND cr_to_qty >= {quantity:int}""",
    )


def set_status(id: str, status: str) -> Statement:
    return Statement(
        id,
        expect=exactly(1),
        sql=f"""
        UPDATE trade SET t_st_id = '{status}', t_dts = {{now:time}} WHERE t_id = {{trade:int}}""",
    )


def add_history(id: str) -> Statement:
    return Statement(
        id,
        expect=exactly(1),
        sql="""
        INSERT INTO trade_history (th_t_id, th_dts, th_st_id)
        VALUES ({trade:int}, {now:time}, {status:text})""",
    )
