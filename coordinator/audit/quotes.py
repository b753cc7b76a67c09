"""Prices stay on the wave."""

from coordinator.audit.walk import RowCheck, Walk

PRICE_BAND = "20.00 AND 30.00"

QUOTES = Walk(
    key="lt_s_symb",
    source="last_trade WHERE {scope[lt_s_symb]}",
    checks=(
        RowCheck(
            "quote_in_band",
            "Every quote is between 20.00 and 30.00.",
            broken=f"lt_price NOT BETWEEN {PRICE_BAND}",
            shows="lt_price",
        ),
    ),
)
