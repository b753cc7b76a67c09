"""An order on its way from the brokerage to the market."""

from typing import NamedTuple


class Order(NamedTuple):
    trade_id: int
    security: int  # Its index in the world, from 0.
    trade_type: str  # A tt_id, such as "TMB".
    quantity: int
    price_cents: int  # The bid: for a limit order, its limit.
    waits: bool  # A limit order that no ticker entry has triggered yet.
