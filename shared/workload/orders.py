"""An order on its way from Trade-Order to the market."""

from typing import NamedTuple, Self


class Order(NamedTuple):
    trade_id: int
    security: int  # Its index in the world, from 0.
    trade_type: str  # A tt_id, such as "TMB".
    quantity: int
    price_cents: int  # The bid: for a limit order, its limit.
    waits: bool  # A limit order that no ticker entry has triggered yet.

    def line(self) -> str:
        """The order as it travels. One string costs the coordinator far less than six values."""
        trade_id, security, trade_type, quantity, price_cents, waits = self
        return f"{security} {trade_id} {trade_type} {quantity} {price_cents} {waits:d}"

    @classmethod
    def from_line(cls, line: str) -> Self:
        security, trade_id, trade_type, quantity, cents, waits = line.split()
        return cls(
            int(trade_id), int(security), trade_type, int(quantity), int(cents), waits == "1"
        )
