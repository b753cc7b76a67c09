"""Makes a Trade-Result the victim of a real deadlock, and times it to its end."""

import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from statistics import mean, median

from benchmarks.watching import started
from shared.base.clock import monotonic
from shared.base.errors import Failure
from shared.db.connections import connect
from shared.db.queries import query, query_named

VICTIM = Path(__file__).with_name("deadlock_victim.py")
UNTIMED = 5  # The first ones prepare statements.
BALLAST_ROWS = 20  # InnoDB's victim is the transaction that has done less.
PATIENCE_S = 30
PURCHASE = """
    SELECT ca_id AS account_id, c_f_name AS executor_first_name, c_l_name AS executor_last_name,
        c_tax_id AS executor_tax_id, (SELECT MIN(s_symb) FROM security) AS symbol,
        0 AS security, '' AS company_name, '' AS issue, 'TMB' AS trade_type, 100 AS quantity,
        0 AS limit_cents
    FROM customer_account JOIN customer ON c_id = ca_c_id ORDER BY ca_id LIMIT 1"""
WAITING = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"


class Deadlocks:
    """It trades outside any run, so the world is of no use afterwards."""

    def __init__(self, endpoint, repeats):
        self._endpoint, self._repeats = endpoint, repeats
        with connect(endpoint) as connection:
            [self._purchase] = query_named(connection, PURCHASE)
            [(last_id,)] = query(connection, "SELECT MAX(t_id) FROM trade")
            query(connection, "CREATE TABLE ballast (n INT)")
            query(connection, f"INSERT INTO ballast VALUES {', '.join(['(0)'] * BALLAST_ROWS)}")
        self._trade_ids = count(last_id + 1)

    def time(self, source):
        """With the session engine of the source in that folder."""
        command = [sys.executable, "-P", VICTIM, self._endpoint.port, self._endpoint.database]
        options = {"stdin": subprocess.PIPE, "stderr": None}
        env = os.environ | {"PYTHONPATH": str(source)}
        with started(command, env=env, **options) as victim, connect(self._endpoint) as rival:
            if not Path(found := _hear(victim)).is_relative_to(source):
                raise Failure(f"The victim runs {found}, and not the source in {source}.")
            times_ms = [self._one(victim, rival, seed) for seed in range(UNTIMED + self._repeats)]
        del times_ms[:UNTIMED]
        return {
            "deadlocks": len(times_ms),
            "p50 ms": median(times_ms),
            "mean ms": mean(times_ms),
            "max ms": max(times_ms),
        }

    def _one(self, victim, rival, seed):
        trade, account = next(self._trade_ids), self._purchase["account_id"]
        _ask(victim, "trade_order", seed, self._purchase | {"trade_id": trade})
        _end_of_job(victim, retries=0)
        query(rival, "BEGIN")
        query(rival, "UPDATE ballast SET n = n + 1")
        query(rival, f"SELECT 1 FROM customer_account WHERE ca_id = {account} FOR UPDATE")
        # It locks the trade. Its next trip reads the type, the account and the position.
        _ask(victim, "trade_result", seed, {"trade_id": trade, "price_cents": 2500})
        limit_s = monotonic() + PATIENCE_S
        # With no pause, since a long wait could let a late wake-up pass unseen.
        while not int(query(rival, WAITING)[0][1]):
            if monotonic() > limit_s:
                raise Failure("The Trade-Result never waited for the account's lock.")
        closed_s = monotonic()
        query(rival, f"SELECT 1 FROM trade WHERE t_id = {trade} FOR UPDATE")
        query(rival, "ROLLBACK")
        return 1e3 * (_end_of_job(victim, retries=1) - closed_s)


def _ask(victim, *request):
    print(json.dumps(request), file=victim.stdin, flush=True)


def _hear(victim):
    if not (line := victim.stdout.readline()):
        raise Failure(f"The victim's process ended with status {victim.wait()}.")
    return json.loads(line)


def _end_of_job(victim, retries):
    status, problem, retried, ended_s = _hear(victim)
    if (status, retried) != ("done", retries):
        raise Failure(f"A job was {status} after {retried} retries, not {retries}. {problem}")
    return ended_s
