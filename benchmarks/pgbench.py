"""pgbench's TPC-B-like workload, with prepared statements and one thread."""

import os
import re
import subprocess

from benchmarks.watching import cpu_s, started
from shared.base.errors import Failure
from tests.support.postgresql import programs

STATEMENTS = 5  # In a transaction, between its BEGIN and its END.
_PROGRESS = re.compile(r"progress: ([\d.]+) s, ([\d.]+) tps")


def progress_in(line):
    """The time, and the transactions a second since the last report; None for another line."""
    found = _PROGRESS.match(line)
    return found and (float(found[1]), float(found[2]))


def in_two_trips(script):
    """All but the commit in one pipeline, which is the most that tipoc does."""
    script = script.replace("BEGIN;", "\\startpipeline\nBEGIN;")
    return script.replace("END;", "\\endpipeline\nEND;")


class Pgbench:
    def __init__(self, endpoint, folder, sessions):
        self._command, self._sessions = [programs() / "pgbench"], sessions
        self._env = {name: x for name, x in os.environ.items() if not name.startswith("PG")} | {
            "PGHOST": endpoint.host,
            "PGPORT": str(endpoint.port),
            "PGUSER": endpoint.user,
            "PGDATABASE": endpoint.database,
        }
        self._run("--initialize", f"--scale={sessions}")  # With fewer branches, sessions queue.
        self._pipelined = folder / "pipelined.sql"
        self._pipelined.write_text(in_two_trips(self._run("--show-script=tpcb-like")))

    def _run(self, *options):
        command = [*self._command, *options]
        return subprocess.run(
            command, check=True, capture_output=True, text=True, env=self._env
        ).stderr

    def window(self, warmup_s, seconds, pipelined):
        sessions, end_s = self._sessions, warmup_s + seconds
        options = ["--protocol=prepared", f"--client={sessions}", f"--scale={sessions}"]
        options += ["--no-vacuum", "--progress=1", f"--time={end_s + 2}"]
        options += [f"--file={self._pipelined}"] if pipelined else []
        readings, said, statements = [], [], 0
        with started([*self._command, *options], env=self._env) as process:
            for line in process.stdout:
                said.append(line)
                if not (progress := progress_in(line)):
                    continue
                at_s, rate = progress
                if readings:
                    statements += STATEMENTS * rate * (at_s - readings[-1][0])
                if at_s >= warmup_s:
                    readings.append((at_s, cpu_s(process)))
                if at_s >= end_s:
                    break
            else:
                raise Failure(f"pgbench did not finish its window:\n{''.join(said[-10:])}")
        (first_s, first_cpu_s), (last_s, last_cpu_s) = readings[0], readings[-1]
        return {
            "µs/statement": 1e6 * (last_cpu_s - first_cpu_s) / statements,
            "statements/s": statements / (last_s - first_s),
        }
