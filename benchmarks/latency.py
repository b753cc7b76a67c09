"""Latency at a low rate, and the time to get over a deadlock, against the last release."""

from functools import partial

from benchmarks.cores import layouts, on
from benchmarks.deadlocks import Deadlocks
from benchmarks.lab import RELEASE
from benchmarks.report import Row, column, interleave

NAMES = (RELEASE, "tipoc")
RATE = 300
LONGEST_WARMUP_S = 5
DEADLOCKS_A_SECOND = 30  # Of --seconds.
METHOD = f"""\
An open loop of {RATE} customer transactions a second, with the same seed and each release's
defaults, in a world that it loaded itself. Latency counts from when a transaction was due, and
service time from when a session started it.
Then each release's session engine runs Trade-Results in one small world. Each is made the victim of
a real deadlock, at the second of a trip's three statements. Its time is from when the other session
sends the statement that closes the cycle until the retry has committed. The pauses are seeded."""


def measure(lab):
    lab.compile_once()
    lab.compile_once(lab.release)
    products = {name: lab.loaded(name) for name in NAMES}
    print(METHOD)
    compare = partial(_compare, lab, layouts())
    paced = {name: partial(_paced, lab.options, each) for name, each in products.items()}
    marks = {"p50 ms": 1, "p99 ms": 1, "service p50 ms": None, "service p99 ms": None}
    yield from compare(f"at {RATE} a second", paced, marks)
    lab.unload(RELEASE)

    small = lab.new_product("size=10M", env=lab.release)
    small.load()
    deadlocks = Deadlocks(small.endpoint, DEADLOCKS_A_SECOND * lab.options.seconds)
    retried = {name: partial(deadlocks.time, lab.source_of(name)) for name in NAMES}
    # A pause ends on a whole millisecond, so the median jumps between two clusters.
    yield from compare("after a deadlock", retried, {"mean ms": 1, "p50 ms": None})
    lab.discard(small)


def _compare(lab, available, title, releases, marks):
    sides = {
        f"{name}, {layout}": partial(on, layout, lab.server_process, side)
        for layout in available
        for name, side in releases.items()
    }
    results = interleave(lab.options.pairs, sides)
    for layout in available:
        for key, mark in marks.items():
            theirs, ours = (column(results[f"{name}, {layout}"], key) for name in NAMES)
            yield Row(f"{key} {title}, {layout}", ours, RELEASE, theirs, at_most=mark)


def _paced(options, product):
    settings = (
        f"pressure.rate={RATE}",
        f"pressure.concurrency={options.sessions}",
        f"pressure.warmup={min(options.warmup, LONGEST_WARMUP_S)}",
        f"pressure.duration={options.seconds}",
    )
    receipt = product.stage("run", settings)
    overall = receipt["all_transactions"]
    return {
        "workers": len(receipt["workers"]),
        "transactions": overall["count"],
        **{f"{p} ms": overall["latency_ms"][p] for p in ("p50", "p99")},
        **{f"service {p} ms": overall["service_time_ms"][p] for p in ("p50", "p99")},
    }
