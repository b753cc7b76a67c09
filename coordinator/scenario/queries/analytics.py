"""The built-in analytic queries. The same SQL runs on every kind of server.

Each answer begins with the brokers' count of completed trades, which tells how old it is, and
with `mismatch`. One statement sees one snapshot, so in a sound world that is always 0.
"""

from typing import NamedTuple


class Analytic(NamedTuple):
    """What it asks, its SQL, and what its `mismatch` counts, if it checks anything."""

    question: str
    sql: str
    invariant: str | None = None


_SEEN = "(SELECT SUM(b_num_trades) FROM broker) AS trades_seen"

ANALYTICS = {
    "sector_exposure": Analytic(
        "The value of all positions in each sector, and their unrealised gain.",
        f"""
SELECT {_SEEN}, SUM(ABS(held - in_lots)) AS mismatch,
    sc_name, SUM(held * lt_price) AS exposure, SUM(held * lt_price - paid) AS unrealised_gain
FROM (
    SELECT symbol, SUM(held) AS held, SUM(in_lots) AS in_lots, SUM(paid) AS paid
    FROM (
        SELECT hs_s_symb AS symbol, SUM(hs_qty) AS held, 0 AS in_lots, 0 AS paid
        FROM holding_summary GROUP BY hs_s_symb
        UNION ALL
        SELECT h_s_symb, 0, SUM(h_qty), SUM(h_qty * h_price) FROM holding GROUP BY h_s_symb
    ) sides GROUP BY symbol
) positions
JOIN last_trade ON lt_s_symb = symbol
JOIN security ON s_symb = symbol
JOIN company ON co_id = s_co_id
JOIN industry ON in_id = co_in_id
JOIN sector ON sc_id = in_sc_id
GROUP BY sc_name ORDER BY exposure DESC, sc_name""",
        "shares by which positions differ from their lots",
    ),
    "broker_revenue": Analytic(
        "The hundred brokers with the most commission, with their charges.",
        f"""
SELECT {_SEEN},
    SUM(CASE WHEN b_num_trades = trades AND b_comm_total = commission THEN 0 ELSE 1 END) OVER ()
        AS mismatch,
    b_id, b_name, trades, commission, charges, RANK() OVER (ORDER BY commission DESC) AS place
FROM (
    SELECT b_id, b_name, b_num_trades, b_comm_total, COALESCE(trades, 0) AS trades,
        COALESCE(commission, 0) AS commission, COALESCE(charges, 0) AS charges
    FROM broker LEFT JOIN (
        SELECT ca_b_id, SUM(trades) AS trades, SUM(commission) AS commission,
            SUM(charges) AS charges
        FROM (
            SELECT t_ca_id, COUNT(*) AS trades, SUM(t_comm) AS commission, SUM(t_chrg) AS charges
            FROM trade WHERE t_st_id = 'CMPT' GROUP BY t_ca_id
        ) by_account JOIN customer_account ON ca_id = t_ca_id GROUP BY ca_b_id
    ) earned ON ca_b_id = b_id
) brokers
ORDER BY place, b_id LIMIT 100""",
        "brokers whose totals differ from their completed trades",
    ),
    "settlement_calendar": Analytic(
        "The cash that falls due on each of the last twenty days, with a running total.",
        f"""
SELECT {_SEEN},
    SUM(COUNT(*)) OVER () - (SELECT SUM(b_num_trades) FROM broker) AS mismatch,
    se_cash_due_date, COUNT(*) AS settlements, SUM(se_amt) AS amount,
    SUM(SUM(se_amt)) OVER (ORDER BY se_cash_due_date) AS amount_so_far
FROM settlement GROUP BY se_cash_due_date ORDER BY se_cash_due_date DESC LIMIT 20""",
        "settlements beyond the brokers' count of trades",
    ),
    "order_book": Analytic(
        "The orders of each type that wait for a price, and their value.",
        f"""
SELECT {_SEEN}, COALESCE(pending, 0) - COALESCE(orders, 0) AS mismatch,
    tt_name, COALESCE(orders, 0) AS orders, COALESCE(worth, 0) AS worth
FROM trade_type
LEFT JOIN (
    SELECT tr_tt_id, COUNT(*) AS orders, SUM(tr_qty * tr_bid_price) AS worth
    FROM trade_request GROUP BY tr_tt_id
) requests ON tr_tt_id = tt_id
LEFT JOIN (
    SELECT t_tt_id, COUNT(*) AS pending FROM trade WHERE t_st_id = 'PNDG' GROUP BY t_tt_id
) trades ON t_tt_id = tt_id
ORDER BY tt_name""",
        "pending trades beyond their requests",
    ),
    "top_movers": Analytic(
        "The five securities on each exchange that have moved furthest since the opening.",
        f"""
SELECT {_SEEN}, 0 AS mismatch, s_ex_id, place, s_symb, moved, lt_vol
FROM (
    SELECT s_ex_id, s_symb, lt_price - lt_open_price AS moved, lt_vol, ROW_NUMBER() OVER (
        PARTITION BY s_ex_id ORDER BY ABS(lt_price - lt_open_price) DESC, s_symb) AS place
    FROM last_trade JOIN security ON s_symb = lt_s_symb
) moves
WHERE place <= 5 ORDER BY s_ex_id, place""",
    ),
    "largest_customers": Analytic(
        "The ten customers in each tier with the most cash and shares.",
        f"""
SELECT {_SEEN}, 0 AS mismatch, c_tier, place, c_id, assets
FROM (
    SELECT c_tier, c_id, assets,
        ROW_NUMBER() OVER (PARTITION BY c_tier ORDER BY assets DESC, c_id) AS place
    FROM (
        SELECT ca_c_id, SUM(ca_bal + COALESCE(invested, 0)) AS assets
        FROM customer_account LEFT JOIN (
            SELECT hs_ca_id, SUM(hs_qty * lt_price) AS invested
            FROM holding_summary JOIN last_trade ON lt_s_symb = hs_s_symb GROUP BY hs_ca_id
        ) positions ON hs_ca_id = ca_id
        GROUP BY ca_c_id
    ) wealth JOIN customer ON c_id = ca_c_id
) ranked
WHERE place <= 10 ORDER BY c_tier, place""",
    ),
    "most_traded": Analytic(
        "The twenty securities with the most turnover, beside the whole market's.",
        f"""
SELECT {_SEEN}, 0 AS mismatch,
    s_symb, s_name, trades, turnover, SUM(turnover) OVER () AS market_turnover
FROM (
    SELECT t_s_symb, COUNT(*) AS trades, SUM(t_qty * t_trade_price) AS turnover
    FROM trade WHERE t_st_id = 'CMPT' GROUP BY t_s_symb
) traded JOIN security ON s_symb = t_s_symb
ORDER BY turnover DESC, s_symb LIMIT 20""",
    ),
    "price_swings": Analytic(
        "The twenty securities whose closing price has swung most from day to day since a date.",
        f"""
SELECT {_SEEN}, 0 AS mismatch,
    dm_s_symb, COALESCE(SUM(ABS(step)), 0) AS swing, SUM(dm_vol) AS volume
FROM (
    SELECT dm_s_symb, dm_vol,
        dm_close - LAG(dm_close) OVER (PARTITION BY dm_s_symb ORDER BY dm_date) AS step
    FROM daily_market WHERE dm_date >= {{date}}
) steps
GROUP BY dm_s_symb ORDER BY swing DESC, dm_s_symb LIMIT 20""",
    ),
}
