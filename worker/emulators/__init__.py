"""The customers, the market and data maintenance: where requests come from."""
