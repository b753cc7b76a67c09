"""Windows that were observed, made to order."""

from attrs import evolve

from coordinator.analysis.diagnosis.rules import diagnosed
from coordinator.evidence.observation import Blocker, ServerActivity, StatementTime
from tests.support.receipts import window

HEALTHY = {"trade_status.f1.trades": 0.3, "market_watch.f1.holdings": 0.4, "COMMIT": 0.2}
TRADES = "trade_status.f1.trades"
BUSY = {"host_cores": 2, "host_cpu_share": 1}
MISSES = {"buffer_pool_misses": 9000, "buffer_pool_evictions": 9000}
FOREIGN = Blocker(session=7, user="dba", other_client=True, sql=None, statement=TRADES)
FLUSH = "innodb_flush_log_at_trx_commit"


def server_with(**variables):
    kept = window().server
    return evolve(kept, variables=kept.variables | variables)


def observed(times_ms=HEALTHY, bad_plan=None, server=(), **changes):
    """Ten seconds, with 1,000 transactions that each ran these statements once."""
    total_ms = sum(times_ms.values())
    statements = [
        StatementTime(
            id=id,
            count=1000,
            mean_ms=ms,
            p50_ms=ms,
            p99_ms=ms,
            time_share=ms / total_ms,
            rows=0,
            samples=50,
            plan_problem="scans all of trade (about 9,000 rows)" if id == bad_plan else None,
        )
        for id, ms in sorted(times_ms.items(), key=lambda each: -each[1])
    ]
    activity = ServerActivity(**{"seconds": 10, "own_running": 5} | dict(server))
    made = window(statements=statements, server_activity=activity, **changes)
    speed = evolve(made.throughput, elapsed_seconds=10, executed_statement_count=10_000)
    overall = evolve(made.all_transactions, count=1000)
    return diagnosed(evolve(made, throughput=speed, all_transactions=overall))
