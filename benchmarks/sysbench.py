"""sysbench's read-write workload, with its default prepared statements."""

import re
import subprocess
from contextlib import contextmanager

from benchmarks.watching import started
from shared.base.errors import Failure

_RATES = re.compile(r"\[ \d+s \].* tps: ([\d.]+) qps: ([\d.]+)")


def rates_in(line):
    """Transactions and statements a second, BEGIN and COMMIT included; None for another line."""
    found = _RATES.match(line)
    return found and (float(found[1]), float(found[2]))


class Sysbench:
    def __init__(self, endpoint):
        self._endpoint = endpoint
        self._command = [
            "sysbench",
            "oltp_read_write",
            "--db-driver=mysql",
            f"--mysql-host={endpoint.host}",
            f"--mysql-user={endpoint.user}",
            f"--mysql-db={endpoint.database}",
            "--tables=4",
            "--table-size=50000",
            "--rand-type=uniform",  # Its default skew would spend the time on deadlocks.
        ]
        command = [*self._command, f"--mysql-port={endpoint.port}", "prepare"]
        subprocess.run(command, check=True, capture_output=True)

    @contextmanager
    def running(self, threads, stand_in):
        """From its first report, when all its threads are at work."""
        options = [f"--threads={threads}", "--time=0", "--report-interval=1", "run"]
        port = f"--mysql-port={stand_in.before(self._endpoint).port}"
        with started([*self._command, port, *options]) as process:
            run = SysbenchRun(process)
            run.next_report()
            yield run


class SysbenchRun:
    def __init__(self, process):
        self.process = process

    def next_report(self):
        said = []
        for line in self.process.stdout:
            if rates := rates_in(line):
                return rates
            said.append(line)
        raise Failure(f"sysbench ended before its time:\n{''.join(said[-10:])}")
