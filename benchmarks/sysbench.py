"""sysbench's read-write workload, with its default prepared statements."""

import re
import subprocess

from benchmarks.watching import cpu_s, started
from shared.base.errors import Failure

_RATES = re.compile(r"\[ (\d+)s \].*\(r/w/o: ([\d.]+)/([\d.]+)/([\d.]+)\)")


def rates_in(line):
    """The second, its reads and writes, and its BEGINs and COMMITs; None for another line."""
    found = _RATES.match(line)
    return found and (int(found[1]), float(found[2]) + float(found[3]), float(found[4]))


class Sysbench:
    def __init__(self, endpoint):
        self._command = [
            "sysbench",
            "oltp_read_write",
            "--db-driver=mysql",
            f"--mysql-host={endpoint.host}",
            f"--mysql-port={endpoint.port}",
            f"--mysql-user={endpoint.user}",
            f"--mysql-db={endpoint.database}",
            "--tables=4",
            "--table-size=50000",
            "--rand-type=uniform",  # Its default skew would spend the time on deadlocks.
        ]
        subprocess.run([*self._command, "prepare"], check=True, capture_output=True)

    def window(self, warmup_s, seconds, sessions):
        end_s = warmup_s + seconds
        options = [f"--threads={sessions}", f"--time={end_s + 2}", "--report-interval=1", "run"]
        readings, said, statements, others = [], [], 0, 0
        with started([*self._command, *options]) as process:
            for line in process.stdout:
                said.append(line)
                if not (rates := rates_in(line)):
                    continue
                if readings:
                    statements, others = statements + rates[1], others + rates[2]
                if rates[0] >= warmup_s:
                    readings.append(cpu_s(process))
                if rates[0] >= end_s:
                    break
            else:
                raise Failure(f"sysbench did not finish its window:\n{''.join(said[-10:])}")
        used_s = readings[-1] - readings[0]
        return {
            "statements/s": (statements + others) / (len(readings) - 1),
            "µs/statement": 1e6 * used_s / (statements + others),
            "µs/read or write": 1e6 * used_s / statements,
        }
