"""The driver's CPU, a worker's memory and the load's time on PostgreSQL, against MariaDB."""

import os
from functools import partial

import psutil

from benchmarks.cores import APART, layouts, on
from benchmarks.pgbench import Pgbench
from benchmarks.report import MB, Row, column, interleave, print_medians
from benchmarks.watching import MemoryWatch
from shared.db.connections import connect
from shared.db.queries import query
from tests.support.postgresql import PostgresqlServer

MOST_MB = 300
WAKING = ("µs/transaction", "wake-ups/transaction", "round trips/transaction")
PIPELINED = "pgbench, pipelined"
METHOD = """\
Both servers have the same cache, write whole pages safely, flush their log about once a second and
not at each commit, and log nothing for replicas. Each world is loaded once, by init and prepare,
with no copy as a baseline. The windows then take turns, with {sessions} sessions in one process.
CPU is user plus system time in the measured window, tipoc's coordinator included.
pgbench is another workload: its TPC-B-like script, prepared, with 3 UPDATEs, a SELECT and an INSERT
that return one number in all. Pipelined, a transaction takes two round trips instead of seven.
BEGIN and COMMIT count as statements for neither driver."""


def measure(lab):
    options = lab.options
    lab.compile_once()
    with _server(lab) as postgresql:
        print(METHOD.format(sessions=options.sessions))
        products = {
            "MariaDB": lab.prepared,
            "PostgreSQL": lab.new_product("baseline.kind=reload", server=postgresql),
        }
        loaders = {
            "MariaDB": partial(_load_figures, products["MariaDB"]),
            "PostgreSQL": partial(_load, products["PostgreSQL"]),
        }
        loads = interleave(1, loaders)
        pgbench = Pgbench(postgresql.new_database(), lab.folder, options.sessions)
        sides = {name: partial(_window, options, each) for name, each in products.items()}
        # Its small tables are warm at once, and it has no market that must fill.
        lengths = 1, min(options.seconds, 4)
        sides["pgbench"] = partial(pgbench.window, *lengths, pipelined=False)
        sides[PIPELINED] = partial(pgbench.window, *lengths, pipelined=True)
        if APART in layouts():
            server = psutil.Process(postgresql.process.pid)
            sides[f"PostgreSQL, {APART}"] = partial(on, APART, server, sides["PostgreSQL"])
        windows = interleave(options.pairs, sides)
    print_medians("tipoc on", {x: windows[x] for x in windows if "pgbench" not in x}, WAKING)

    def row(measure, results, key, peer="MariaDB", **mark):
        ours, theirs = (column(results[side], key) for side in ("PostgreSQL", peer))
        return Row(measure, ours, peer, theirs, **mark)

    peak = max(column([*loads["PostgreSQL"], *windows["PostgreSQL"]], "worker MB"))
    return [
        row("driver CPU a statement on PostgreSQL, µs", windows, "µs/statement", at_most=1.5),
        row("the same", windows, "µs/statement", "pgbench"),
        row("the same", windows, "µs/statement", PIPELINED),
        row("statements a second on PostgreSQL", windows, "statements/s"),
        row("init and prepare on PostgreSQL, s", loads, "all s"),
        row("its import and indexes alone, s", loads, "import and index s"),
        row("a worker's peak memory in a run, MB", windows, "worker MB"),
        Row("the highest, prepare included, MB", [peak], "the limit", [MOST_MB], at_most=1),
    ]


def _server(lab):
    settings = {
        "shared_buffers": f"{lab.cache_mib}MB",
        "max_wal_size": f"{2 * lab.log_mib}MB",  # It begins a checkpoint at about half of this.
        "fsync": "on",
        "full_page_writes": "on",
        "synchronous_commit": "off",
        "wal_writer_delay": "1s",
        "wal_level": "minimal",
        "max_wal_senders": 0,
    }
    options = [f"{name}={value}" for name, value in settings.items()]
    print(f"PostgreSQL, in the same way: {', '.join(options)}.")
    return PostgresqlServer(lab.folder / "postgresql", options)


def _load(product):
    memory = MemoryWatch()
    os.sync()
    product.stage("init")
    product.prepare_receipt = product.stage("prepare", memory=memory)
    return _load_figures(product) | {"worker MB": _workers_peak_mb(memory)}


def _load_figures(product):
    steps = product.prepare_receipt["step_seconds"]
    with connect(product.endpoint) as connection:
        [(version,)] = query(connection, "SELECT VERSION()")
    return {
        "version": version.partition(" on ")[0],
        "all s": product.seconds["init"] + product.seconds["prepare"],
        "import and index s": steps["import"] + steps["index"],
        **steps,
    }


def _window(options, product):
    memory = MemoryWatch()
    settings = f"pressure.concurrency={options.sessions}", "fleet.local_workers=1"
    figures = product.window(options.warmup, options.seconds, settings, memory=memory).figures
    shown = ("µs/statement", "statements/s", *WAKING, "CPU from outside / receipt")
    return {key: figures[key] for key in shown} | {"worker MB": _workers_peak_mb(memory)}


def _workers_peak_mb(memory):
    return max(size for role, size in memory.peaks.items() if role != "coordinator") / MB
