"""Every transaction, and how it must be run."""

from collections.abc import Callable
from typing import Any, Final

from shared.workload.transaction_types import (
    STANDARD_TYPES,
    Declaration,
    Isolation,
    TransactionType,
)
from worker.transactions import (
    broker_volume,
    commit_probes,
    customer_position,
    data_maintenance,
    market_feed,
    market_watch,
    security_detail,
    trade_cleanup,
    trade_lookup,
    trade_order,
    trade_result,
    trade_status,
    trade_update,
)
from worker.transactions.statement import Clock, Procedure, Transaction

_CODE: Final[dict[str, Callable[[Any, Clock], Transaction[Any]]]] = {
    TransactionType.BROKER_VOLUME: broker_volume.broker_volume,
    TransactionType.CUSTOMER_POSITION: customer_position.customer_position,
    TransactionType.MARKET_WATCH: market_watch.market_watch,
    TransactionType.SECURITY_DETAIL: security_detail.security_detail,
    TransactionType.TRADE_LOOKUP: trade_lookup.trade_lookup,
    TransactionType.TRADE_ORDER: trade_order.trade_order,
    TransactionType.TRADE_STATUS: trade_status.trade_status,
    TransactionType.TRADE_UPDATE: trade_update.trade_update,
    TransactionType.TRADE_RESULT: trade_result.trade_result,
    TransactionType.MARKET_FEED: market_feed.market_feed,
    TransactionType.DATA_MAINTENANCE: data_maintenance.data_maintenance,
    TransactionType.TRADE_CLEANUP: trade_cleanup.trade_cleanup,
}
_COMMIT_PROBES: Final[dict[str, Callable[[Any, Any], Transaction[Any]]]] = {
    TransactionType.TRADE_ORDER: commit_probes.order_landed,
    TransactionType.TRADE_RESULT: commit_probes.settling_landed,
    TransactionType.MARKET_FEED: commit_probes.feed_landed,
    TransactionType.TRADE_CLEANUP: commit_probes.settling_landed,
}


def _code_of(declared: Declaration) -> Callable[[Any, Clock], Transaction[Any]]:
    is_order = declared.name == TransactionType.TRADE_ORDER
    if is_order and declared.isolation is Isolation.READ_COMMITTED:
        return trade_order.without_snapshot()
    return _CODE[declared.name]


def procedures_for(types: tuple[Declaration, ...]) -> dict[str, Procedure]:
    return {
        x.name: Procedure(x.name, _code_of(x), x.writes, x.isolation, _COMMIT_PROBES.get(x.name))
        for x in types
        if not x.query
    }


PROCEDURES: Final = procedures_for(STANDARD_TYPES)
