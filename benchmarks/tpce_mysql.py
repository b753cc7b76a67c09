"""Percona-Lab/tpce-mysql, from a build outside this project: its generator, scripts and driver."""

import math
import os
import re
import resource
import shutil
import subprocess
from time import monotonic

from benchmarks.watching import cpu_s, started
from shared.base.errors import Failure, Refusal
from shared.db.connections import connect
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.queries import query

SCRIPTS = ("1_create_table", "2_load_data", "3_create_index", "4_create_fk", "5_create_sequence")
FOREIGN_KEYS = SCRIPTS[3]
REPORTS_EVERY_S = 10
TRADE_STATUS_HINT = "security, exchange FORCE INDEX(PRIMARY) WHERE t_ca_id"
# The second, then completed transactions: the MEE's two kinds, DM, and the customers' eight.
_COUNTS = re.compile(r"\s*(\d+) \|((?:\s*\d+,){10}\s*\d+) \|")


def check_build(build):
    needed = ["bin/EGenLoader", "bin/EGenSimpleTest", "flat_in"]
    needed += [f"scripts/mysql/{script}.sql" for script in SCRIPTS]
    if missing := [name for name in needed if not (build / name).exists()]:
        raise Refusal(f"{build} lacks {', '.join(missing)}. Name a built checkout of tpce-mysql.")
    if TRADE_STATUS_HINT.encode() not in (build / "bin/EGenSimpleTest").read_bytes():
        raise Refusal(
            "This tpce-mysql is handicapped by a bad plan for Trade-Status. In that statement "
            f'in src/DBConnection.cpp, write "{TRADE_STATUS_HINT}", and build it again.'
        )


def counts_in(line):
    """The second and the eleven counts of one of the driver's reports; None for another line."""
    found = _COUNTS.match(line)
    return found and (int(found[1]), [int(count) for count in found[2].split(",")])


class TpceMysql:
    def __init__(self, build, folder, server, world):
        self._build, self._server = build, server
        self._flat = folder / "flat_out"
        self._scripts_cwd = folder / "scripts" / "mysql"  # They name ../../flat_out.
        self._scripts_cwd.mkdir(parents=True)
        self._customers, self.days = world.customers, max(1, round(world.trade_days))
        self.endpoint = None
        self._tuned = False

    def generate(self):
        """Bytes, seconds and CPU seconds."""
        shutil.rmtree(self._flat, ignore_errors=True)
        self._flat.mkdir()
        os.sync()
        command = [self._build / "bin/EGenLoader", "-i", self._build / "flat_in", "-o", self._flat]
        command += ["-c", self._customers, "-t", self._customers, "-w", self.days]
        before_s = _children_cpu_s()
        seconds = _timed(command, cwd=self._scripts_cwd)
        size = sum(path.stat().st_size for path in self._flat.iterdir())
        return size, seconds, _children_cpu_s() - before_s

    def load(self):
        """Into a new database: the bytes, and the seconds of each step."""
        if self.endpoint:
            with connect(self.endpoint) as connection:
                query(connection, f"DROP DATABASE {quote_name(self.endpoint.database)}")
        self.endpoint, self._tuned = self._server.new_database(), False
        size, generation_s, _ = self.generate()
        steps = {"generate": generation_s}
        client = ["mariadb", "--no-defaults", "--local-infile=1", "--host", self.endpoint.host]
        client += ["--port", self.endpoint.port, "--user", "root", self.endpoint.database]
        for script in SCRIPTS:
            with (self._build / "scripts/mysql" / f"{script}.sql").open() as file:
                steps[script] = _timed(client, stdin=file, cwd=self._scripts_cwd)
        shutil.rmtree(self._flat)
        return size, steps

    def make_ready(self):
        """Give it what tipoc's world has: fresh statistics, and no foreign keys to check."""
        if not self.endpoint:
            self.load()
        if self._tuned:
            return
        with connect(self.endpoint) as connection:
            for table, key in query(
                connection,
                "SELECT table_name, constraint_name FROM information_schema.referential_constraints"
                " WHERE constraint_schema = DATABASE()",
            ):
                drop = f"ALTER TABLE {quote_name(table)} DROP FOREIGN KEY {quote_name(key)}"
                query(connection, drop)
            for (table,) in query(connection, "SHOW TABLES"):
                query(connection, f"ANALYZE TABLE {quote_name(table)}")
        self._tuned = True

    def window(self, warmup_s, seconds, sessions, server):
        """It measures in whole reports, so both lengths are rounded up."""
        warmup_s, seconds = (
            REPORTS_EVERY_S * math.ceil(length / REPORTS_EVERY_S) for length in (warmup_s, seconds)
        )
        command = [self._build / "bin/EGenSimpleTest", "-e", self._build / "flat_in"]
        command += ["-S", self.endpoint.host, "-D", self.endpoint.database, "-U", "root", "-P", ""]
        command += ["-c", self._customers, "-a", self._customers, "-d", self.days]
        command += ["-u", sessions, "-r", warmup_s, "-t", seconds]
        readings, reports, said = [], [], []
        with started(command, cwd=self._scripts_cwd, errors="replace") as process:
            for line in process.stdout:
                said.append(line)
                report = counts_in(line)
                if report or line.startswith("Start measuring"):
                    readings.append((cpu_s(process), cpu_s(server)))
                if report:
                    reports.append(report[1])
                if "[Histograms]" in line:  # Its sessions have ended.
                    break
        if len(reports) != seconds // REPORTS_EVERY_S or not sum(map(sum, reports)):
            raise Failure(f"tpce-mysql did not finish its window:\n{''.join(said[-30:])}")
        if "(Prepared Statement)\n" not in said:
            raise Refusal("This tpce-mysql sends text. Build it with its default, -DUSE_PREPARE.")
        count = sum(map(sum, reports))
        used_s, server_s = (b - a for a, b in zip(readings[0], readings[-1], strict=True))
        return {
            "transactions/s": count / seconds,
            "µs/transaction": 1e6 * used_s / count,
            "server µs/transaction": 1e6 * server_s / count,
            "Trade-Result %": 100 * sum(report[0] for report in reports) / count,
            "errors": sum("ODBCERR" in line for line in said),
        }


def _children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _timed(command, **options):
    started_s = monotonic()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise Failure(f"{command[0]} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}")
    return monotonic() - started_s
