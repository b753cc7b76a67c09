"""The driver's CPU and rate against tpce-mysql's, on shared cores and on a core of its own."""

from functools import partial

from benchmarks.cores import APART, SHARED, layouts, on
from benchmarks.report import Row, column, interleave, print_medians, spread

PEER = "tpce-mysql"
MARKS = {SHARED: 0.55, APART: 0.85}
BESIDE = ("workers", "wake-ups/transaction", "round trips/transaction", "statements/transaction")
METHOD = """\
{sessions} customer sessions each, and tipoc's default workers. CPU is user plus system time in the
measured window, tipoc's coordinator included. Both drivers count all completed transactions, the
MEE's and DM's too. With a core each, all of the driver's processes and threads are pinned to one
core, and the server's to another. A wake-up is a voluntary context switch of a worker's thread.
tpce-mysql has 30 to 120 MEE sessions; tipoc has about half as many as customer sessions.
The peer's tables are analyzed and its foreign keys dropped, since tipoc has none; its indexes stay.
Its Trade-Status has one more index hint, without which MariaDB sorts all of an account's trades.
Each side keeps trading in its own world. tpce-mysql rounds its times up to 10 s."""


def measure(lab):
    options, server = lab.options, lab.server_process
    lab.prepared.window(1, 1, (), server)  # It compiles, if that is still to do.
    drivers = {"tipoc": lambda: lab.window().figures}
    if lab.peer:
        lab.peer.make_ready()
        lengths = options.warmup, options.seconds, options.sessions
        drivers = {PEER: partial(lab.peer.window, *lengths, server)} | drivers
    print(METHOD.format(sessions=options.sessions))
    available = layouts()
    sides = {
        f"{name}, {layout}": partial(on, layout, server, window)
        for layout in available
        for name, window in drivers.items()
    }
    results = interleave(options.pairs, sides)
    ours = {layout: results[f"tipoc, {layout}"] for layout in available}
    checks = [x for each in ours.values() for x in column(each, "CPU from outside / receipt")]
    print(f"By the operating system's count, tipoc used {spread(checks)} of its receipt's CPU.")
    print_medians("tipoc", ours, BESIDE)

    def row(measure, key, layout, **mark):
        theirs = column(results.get(f"{PEER}, {layout}"), key)
        return Row(f"{measure}, {layout}", column(ours[layout], key), PEER, theirs, **mark)

    return [
        each
        for layout in available
        for each in (
            row("driver µs a transaction", "µs/transaction", layout, at_most=MARKS[layout]),
            row("transactions a second", "transactions/s", layout),
            row("server µs a transaction", "server µs/transaction", layout),
        )
    ]
