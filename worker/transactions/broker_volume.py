"""Broker-Volume: the value of the limit orders that wait with some brokers, in one sector.

The join order is fixed here, because trade_request is empty when statistics are taken. A planner
can't know that a small world's few brokers will each hold thousands of orders.
"""

from worker.transactions.requests import MOST_BROKER_NAMES, BrokerVolumeRequest
from worker.transactions.statement import Clock, Statement, Transaction, between

# In a world with more, the named brokers have fewer orders than the sector has securities.
MOST_BROKERS_FOR_SECTOR_FIRST = 300

_NAMES = ", ".join(f"{{broker_{n}:text}}" for n in range(MOST_BROKER_NAMES))

SECTOR_FIRST = Statement(
    "broker_volume.f1.volume",
    expect=between(0, MOST_BROKER_NAMES),
    sql=f"""
    SELECT STRAIGHT_JOIN b_name, volume
    FROM (
        SELECT STRAIGHT_JOIN tr_b_id, SUM(tr_qty * tr_bid_price) AS volume
        FROM sector
        JOIN industry ON in_sc_id = sc_id
        JOIN company ON co_in_id = in_id
        JOIN security ON s_co_id = co_id
        JOIN trade_request FORCE INDEX (i_tr_s_symb) ON tr_s_symb = s_symb
        WHERE sc_name = {{sector:text}} GROUP BY tr_b_id
    ) AS volumes
    JOIN broker FORCE INDEX (PRIMARY) ON b_id = tr_b_id
    WHERE b_name IN ({_NAMES}) ORDER BY volume DESC""",
)
BROKERS_FIRST = Statement(
    SECTOR_FIRST.id,
    expect=SECTOR_FIRST.expect,
    sql=f"""
    SELECT STRAIGHT_JOIN b_name, SUM(tr_qty * tr_bid_price) AS volume
    FROM broker FORCE INDEX (i_b_name)
    JOIN trade_request FORCE INDEX (i_tr_b_id) ON tr_b_id = b_id
    JOIN security ON s_symb = tr_s_symb
    JOIN company ON co_id = s_co_id
    JOIN industry ON in_id = co_in_id
    JOIN sector ON sc_id = in_sc_id
    WHERE sc_name = {{sector:text}} AND b_name IN ({_NAMES})
    GROUP BY b_name ORDER BY volume DESC""",
)


def broker_volume(request: BrokerVolumeRequest, _clock: Clock) -> Transaction[None]:
    volume = (
        BROKERS_FIRST if request.world_brokers > MOST_BROKERS_FOR_SECTOR_FIRST else SECTOR_FIRST
    )
    names = request.broker_names
    # Repeating a name changes no result, and lets one prepared statement serve every list.
    padding = [names[0]] * (MOST_BROKER_NAMES - len(names))
    yield (volume(request.sector, *names, *padding),)
