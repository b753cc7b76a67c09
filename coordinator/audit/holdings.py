"""Lots against their history, and positions against their lots and trades."""

from coordinator.audit.references import reference_check
from coordinator.audit.scope import Span, through_index
from coordinator.audit.trades import COMPLETED, SIGNED_QUANTITY, position_checksum
from coordinator.audit.walk import RowCheck, Walk

# Every lot that ever was, scoped by the id of the trade that opened it.
LOT_HISTORIES = Walk(
    key="hh_h_t_id",
    source="""(
        SELECT hh_h_t_id, SUM(hh_after_qty - hh_before_qty) AS shares_left
        FROM holding_history WHERE {scope[hh_h_t_id]} GROUP BY hh_h_t_id) lots
        LEFT JOIN holding ON h_t_id = hh_h_t_id AND {scope[h_t_id]}
        LEFT JOIN trade ON t_id = hh_h_t_id AND {scope[t_id]}
        WHERE TRUE""",
    checks=(
        RowCheck(
            "lot_history_totals_lot",
            "A lot's changes add up to its h_qty, or to 0 if the lot is gone.",
            broken="shares_left <> COALESCE(h_qty, 0)",
            shows="shares_left, h_qty",
        ),
        reference_check("hh_h_t_id", "trade"),
    ),
)

OPEN_LOTS = Walk(
    key="h_t_id",
    source="""holding
        LEFT JOIN trade ON t_id = h_t_id AND {scope[t_id]}
        LEFT JOIN holding_history
            ON hh_h_t_id = h_t_id AND hh_t_id = h_t_id AND {scope[hh_h_t_id]}
        WHERE {scope[h_t_id]}""",
    checks=(
        RowCheck(
            "lot_has_history",
            "Every lot has the holding_history row of its opening.",
            broken="NOT (hh_before_qty @same_as 0)",
            shows="h_qty, hh_before_qty",
        ),
        RowCheck(
            "lot_opened_by_trade",
            "Every lot names a completed trade of its own account and security.",
            broken=f"t_id IS NULL OR NOT {COMPLETED} OR t_ca_id <> h_ca_id OR t_s_symb <> h_s_symb",
            shows="h_ca_id, h_s_symb, t_ca_id, t_s_symb, t_st_id",
        ),
        RowCheck("lot_is_long", "Every lot holds more than 0 shares.", "h_qty <= 0", "h_qty"),
    ),
)


def lots_changed_by(trades: Span) -> Walk:
    """What these trades did to the lots in scope, besides opening them."""
    in_position = RowCheck(
        "lot_changed_in_position",
        "A trade changes only lots of its own account and security.",
        broken="changer.t_ca_id <> opener.t_ca_id OR changer.t_s_symb <> opener.t_s_symb",
        shows="""changer.t_ca_id, changer.t_s_symb,
            opener.t_ca_id AS lot_ca_id, opener.t_s_symb AS lot_s_symb""",
    )
    source = f"""holding_history FORCE INDEX (PRIMARY)
        LEFT JOIN trade opener ON opener.t_id = hh_h_t_id AND {{scope[opener.t_id]}}
        LEFT JOIN trade changer ON changer.t_id = hh_t_id AND {trades["changer.t_id"]}
        WHERE {{scope[hh_h_t_id]}} AND {trades["hh_t_id"]} AND hh_t_id <> hh_h_t_id"""
    return Walk("hh_h_t_id, hh_t_id", source, (in_position,))


def _beside_summaries(shares: str) -> str:
    """A full outer join of holding_summary and rows of (account, symbol, shares)."""
    return f"""(
        SELECT hs_ca_id, hs_s_symb, SUM(hs_qty) AS hs_qty, SUM(shares) AS shares FROM (
            SELECT hs_ca_id, hs_s_symb, hs_qty, NULL AS shares
            FROM holding_summary WHERE {{scope[hs_ca_id, hs_s_symb]}}
            UNION ALL {shares}) sides
        GROUP BY hs_ca_id, hs_s_symb) positions WHERE TRUE"""


POSITIONS = Walk(
    key="hs_ca_id, hs_s_symb",
    source=_beside_summaries(f"""
        SELECT h_ca_id, h_s_symb, NULL, SUM(h_qty)
        FROM {through_index("holding", "h_ca_id")}
        WHERE {{scope[h_ca_id, h_s_symb]}} GROUP BY h_ca_id, h_s_symb"""),
    checks=(
        RowCheck(
            "position_totals_lots",
            "A position has a holding_summary row if it has lots, and hs_qty is their total.",
            broken="NOT (hs_qty @same_as shares)",
            shows="hs_qty, shares AS shares_in_lots",
        ),
        RowCheck(
            "position_is_long", "Every position holds more than 0 shares.", "hs_qty <= 0", "hs_qty"
        ),
    ),
    totals={"checksum": position_checksum("hs_qty", "hs_ca_id", "hs_s_symb")},
)

# This looks up every trade of the accounts in scope, so it runs only if the checksums differ.
TRADED_POSITIONS = Walk(
    key="hs_ca_id, hs_s_symb",
    source=_beside_summaries(f"""
        SELECT t_ca_id, t_s_symb, NULL, SUM({SIGNED_QUANTITY})
        FROM {through_index("trade", "t_ca_id")} LEFT JOIN trade_type ON tt_id = t_tt_id
        WHERE {{scope[t_ca_id]}} AND {COMPLETED} GROUP BY t_ca_id, t_s_symb"""),
    checks=(
        RowCheck(
            "position_totals_trades",
            "Each hs_qty is the shares bought less the shares sold.",
            broken="COALESCE(hs_qty, 0) <> COALESCE(shares, 0)",
            shows="hs_qty, shares AS shares_traded",
        ),
    ),
)
