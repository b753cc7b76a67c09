"""Every statement that a transaction can send."""

from collections.abc import Iterator
from typing import Final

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
from worker.transactions.statement import Statement
from worker.transactions.trade_reads import Details


def _declared_in(*owners: object) -> Iterator[Statement]:
    for owner in owners:
        for value in vars(owner).values():
            if isinstance(value, Statement):
                yield value
            elif isinstance(value, Details):
                yield from _declared_in(value)


STATEMENTS: Final = tuple(
    _declared_in(
        broker_volume,
        customer_position,
        market_watch,
        security_detail,
        trade_lookup,
        trade_order,
        trade_status,
        trade_update,
        trade_result,
        market_feed,
        data_maintenance,
        trade_cleanup,
        commit_probes,
    )
)
