"""One session of a release's engine. It runs as a script, on whichever source PYTHONPATH names.

It is given a port and a database, and then reads requests, a line of JSON each. It answers each
with the job's status, its retries, and the time at which it ended.
"""

import gc
import json
import random
import sys

from shared.base.clock import RunClock, monotonic
from shared.base.dialect import ServerKind
from shared.base.host import prefer_batch_scheduling
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionSettings
from shared.db.topology import Topology
from shared.workload.transaction_types import TransactionType
from worker.pressure.window import TICK_S
from worker.sessions.engine import Job, open_engine
from worker.transactions.catalog import PROCEDURES
from worker.transactions.requests import TradeOrderRequest, TradeResultRequest

REQUESTS = {
    TransactionType.TRADE_ORDER: TradeOrderRequest,
    TransactionType.TRADE_RESULT: TradeResultRequest,
}
ORIGIN_MS = 1_900_000_000_000
PATIENCE_S = 30


class OneSession:
    def __init__(self, endpoint):
        settings = SessionSettings(Topology.of_one_server(ServerKind.MARIADB, [endpoint]))
        self._engine = open_engine(settings, RunClock(ORIGIN_MS, monotonic()), "deadlocks")
        self._job = self._ended_s = None
        self._offer = getattr(self._engine, "offer", lambda: None)  # In 0.2.0, `poll` does it.
        self._engine.resize(self, 1)

    def next_job(self):
        job, self._job = self._job, None
        return job

    def finished(self, _job):
        self._ended_s = monotonic()

    def run(self, job):
        """When it ended."""
        self._job, self._ended_s, limit_s = job, None, monotonic() + PATIENCE_S
        while self._ended_s is None:
            if monotonic() > limit_s:
                sys.exit(f"The job did not end: {job.problem} {self._engine.take_events()}")
            self._offer()
            self._engine.poll(TICK_S)
        return self._ended_s


def main(port, database):
    prefer_batch_scheduling()
    session = OneSession(Endpoint(user="root", database=database, port=int(port)))
    gc.freeze()
    print(json.dumps(sys.modules["worker"].__file__), flush=True)
    for line in sys.stdin:
        kind, seed, fields = json.loads(line)
        random.seed(seed)
        job = Job(PROCEDURES[kind], REQUESTS[kind](**fields))
        ended_s = session.run(job)
        print(json.dumps([job.status, job.problem, job.retries, ended_s]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
