"""The driver's CPU and rate, against tpce-mysql and sysbench."""

import shutil
from functools import partial

from benchmarks.report import Row, column, interleave, spread
from benchmarks.sysbench import Sysbench

EVERY_CORE = "tipoc, a worker a core"
METHOD = """\
{sessions} customer sessions each. CPU is user plus system time in the measured window, tipoc's
coordinator included. Both drivers count all completed transactions, the MEE's and DM's too.
Like the peers, tipoc has one process for them. Its default, a worker for each core, is shown too.
tpce-mysql has 30 to 120 MEE sessions; tipoc has about half as many as customer sessions.
The peer's tables are analyzed and its foreign keys dropped, since tipoc has none; its indexes stay.
Its Trade-Status has one more index hint, without which MariaDB sorts all of an account's trades.
Each side keeps trading in its own world. tpce-mysql rounds its times up to 10 s.
sysbench is another workload. Its BEGIN and COMMIT count as statements, and tipoc's do not."""


def measure(lab):
    options = lab.options
    lab.prepared.window(1, 1, (), lab.server_process)  # It compiles, if that is still to do.
    sides = {
        "tipoc": lambda: lab.window("fleet.local_workers=1").figures,
        EVERY_CORE: lambda: lab.window().figures,
    }
    if lab.peer:
        lab.peer.make_ready()
        lengths = options.warmup, options.seconds, options.sessions
        sides = {"tpce-mysql": partial(lab.peer.window, *lengths, lab.server_process)} | sides
    if shutil.which("sysbench"):
        # Its small tables are warm at once, and it has no market that must fill.
        lengths = min(options.warmup, 2), min(options.seconds, 10), options.sessions
        sides["sysbench"] = partial(Sysbench(lab.server.new_database()).window, *lengths)
    print(METHOD.format(sessions=options.sessions))
    results = interleave(options.pairs, sides)
    checks = column(results["tipoc"], "CPU from outside / receipt")
    print(f"By the operating system's count, tipoc used {spread(checks)} of its receipt's CPU.")

    def row(measure, key, peer, their_key=None, side="tipoc", **mark):
        theirs = column(results.get(peer), their_key or key)
        return Row(measure, column(results[side], key), peer, theirs, **mark)

    return [
        row("driver CPU a transaction, µs", "µs/transaction", "tpce-mysql", at_most=0.6),
        row("the same, a worker a core", "µs/transaction", "tpce-mysql", side=EVERY_CORE),
        row("driver CPU a statement, µs", "µs/statement", "sysbench", at_most=0.6),
        row("the same, neither's BEGIN or COMMIT", "µs/statement", "sysbench", "µs/read or write"),
        row("transactions a second", "transactions/s", "tpce-mysql", at_least=1.45),
        row("the same, a worker a core", "transactions/s", "tpce-mysql", side=EVERY_CORE),
        row("server CPU a transaction, µs", "server µs/transaction", "tpce-mysql"),
    ]
