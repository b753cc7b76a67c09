"""Broker-Volume: the value of the limit orders that wait with some brokers, in one sector."""

from worker.brokerage.requests import MOST_BROKER_NAMES, BrokerVolumeRequest
from worker.brokerage.statement import Clock, Statement, Transaction, between, require

_NAMES = ", ".join(f"{{broker_{n}:text}}" for n in range(MOST_BROKER_NAMES))

VOLUME = Statement(
    "broker_volume.f1.volume",
    expect=between(0, MOST_BROKER_NAMES),
    sql="""
    SELECT b_name, SUM(tr_qty * tr_bid_price) AS volume
    FROM sector
    JOIN industry ON in_sc_id = sc_id
    JOIN company ON co_in_id = in_id
    JOIN security ON s_co_id = co_id
    JOIN trade_request ON tr_s_symb = s_symb
    JOIN broker ON b_id = tr_b_id
    WHERE sc_name = {sector:text} AND b_name IN ("""
    + _NAMES
    + """)
    GROUP BY b_name ORDER BY volume DESC""",
)


def broker_volume(request: BrokerVolumeRequest, _clock: Clock) -> Transaction[None]:
    names = request.broker_names
    # Repeating a name changes no result, and lets one prepared statement serve every list.
    padding = [names[0]] * (MOST_BROKER_NAMES - len(names))
    (brokers,) = yield (VOLUME(request.sector, *names, *padding),)
    require(brokers <= len(names), "more brokers came back than were named")
