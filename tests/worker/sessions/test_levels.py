"""Trade-Result at each of PostgreSQL's levels, beside a rival that opens the same position."""

import pytest

from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.queries import query
from shared.workload.transaction_types import STANDARD_TYPES, Isolation, at_level
from tests.support.sessions import Rig
from tests.support.worlds import load_world
from worker.sessions.engine import Job, JobStatus
from worker.transactions.catalog import procedures_for
from worker.transactions.requests import TradeResultRequest

pytestmark = pytest.mark.full
ORDER = """
    INSERT INTO trade (t_id, t_dts, t_st_id, t_tt_id, t_is_cash, t_s_symb, t_qty, t_bid_price,
        t_ca_id, t_exec_name, t_chrg, t_comm, t_tax, t_lifo)
    SELECT %s, now(), 'SBMT', 'TMB', 0, s_symb, 100, 25, ca_id, 'A B', 1, 1, 0, 0
    FROM customer_account, security
    WHERE (ca_id, s_symb) NOT IN (SELECT hs_ca_id, hs_s_symb FROM holding_summary) LIMIT 1
    RETURNING t_ca_id, t_s_symb"""
HELD = "SELECT hs_qty FROM holding_summary WHERE hs_ca_id = %s AND hs_s_symb = %s"
WAITING = (
    "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
)


@pytest.fixture(scope="module")
def endpoint(postgresql):
    endpoint = postgresql.new_database()
    load_world(endpoint)
    return endpoint


@pytest.mark.parametrize(("trade", "level"), list(enumerate(Isolation, 1)))
def test_a_position_that_another_opens_meanwhile_is_added_to(endpoint, trade, level):
    procedure = procedures_for(at_level(STANDARD_TYPES, level))["trade_result"]
    job = Job(procedure, TradeResultRequest(trade, 2500))
    with Rig([endpoint], ServerKind.POSTGRESQL) as rig, connect(endpoint) as rival:
        [(account, symbol)] = query(rival, ORDER, [trade])
        query(rival, "BEGIN")
        query(rival, "SELECT 1 FROM customer_account WHERE ca_id = %s FOR UPDATE", [account])
        query(rival, "INSERT INTO holding_summary VALUES (%s, %s, 200)", [account, symbol])
        rig.waiting.append(job)
        rig.until(lambda: query(rival, WAITING))
        query(rival, "COMMIT")
        rig.drain()
        held = query(rival, HELD, [account, symbol])
    assert (job.status, held) == (JobStatus.DONE, [(300,)]), job.problem
    assert job.retries == (level is not Isolation.READ_COMMITTED)
