"""The twelve kinds of transaction."""

from enum import StrEnum


class TransactionType(StrEnum):
    BROKER_VOLUME = "broker_volume"
    CUSTOMER_POSITION = "customer_position"
    MARKET_WATCH = "market_watch"
    SECURITY_DETAIL = "security_detail"
    TRADE_LOOKUP = "trade_lookup"
    TRADE_ORDER = "trade_order"
    TRADE_STATUS = "trade_status"
    TRADE_UPDATE = "trade_update"
    TRADE_RESULT = "trade_result"
    MARKET_FEED = "market_feed"
    DATA_MAINTENANCE = "data_maintenance"
    TRADE_CLEANUP = "trade_cleanup"


DM_ROTATION = 12  # Data-Maintenance steps in one pass over its tables.
