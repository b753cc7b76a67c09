"""A whole attempt on a world that is far larger than the server's buffer pool."""

import os
import re
from statistics import fmean
from time import monotonic

from benchmarks.product import Product
from benchmarks.report import MB, print_table
from benchmarks.watching import MemoryWatch
from shared.base.errors import Failure
from tests.support.servers import SqlServer

TIMES = 10
STAGE_LEFT = re.compile(r"whole stage: about (\d+):(\d+):(\d+) left")
METHOD = f"""\
The world is {TIMES} times --size, on a second server whose buffer pool is a quarter of its CSV.
That server reads its files directly, so the operating system's cache does not help it. The small
world is loaded before and after it, and its times are the mean, since a machine's speed drifts."""


def measure(lab):
    lab.compile_once()
    small, size = [lab.prepared.prepare_receipt], TIMES * lab.world.size
    options = [*lab.server.options, f"--innodb-buffer-pool-size={size // 4}"]
    print(METHOD, flush=True)
    with SqlServer(
        lab.folder / "large", options=[*options, "--innodb-flush-method=O_DIRECT"]
    ) as db:
        settings = (f"size={size}", *lab.options.settings)
        product = Product(lab.folder / "large-tipoc", db.unused_database(), settings)
        memory = {stage: MemoryWatch() for stage in ("prepare", "run")}
        os.sync()
        product.stage("init")
        large = _prepare(product, memory["prepare"])
        lengths = (
            f"pressure.warmup={lab.options.warmup}",
            f"pressure.duration={lab.options.seconds}",
        )
        receipt = product.stage("run", lengths, memory=memory["run"])
        product.stage("cleanup")
    _compare_steps([*small, lab.load_afresh().prepare_receipt], large)
    print(f"The run: {receipt['throughput']}")
    print(*(f"Cause: {each['code']}. {each['text']}" for each in receipt["diagnosis"]), sep="\n")
    print(f"Seconds: { {stage: round(each) for stage, each in product.seconds.items()} }")
    peaks = [(x, role, peak / MB) for x in memory for role, peak in memory[x].peaks.items()]
    print_table(("stage", "process", "peak MB"), peaks)
    guard = product.guard()
    print(guard.stdout)
    if guard.returncode:
        raise Failure("The guard does not accept the large attempt.")


def _prepare(product, memory):
    forecasts = []

    def on_line(_, line):
        if "done in" in line:
            print(" ", line, end="", flush=True)
        if found := STAGE_LEFT.search(line):
            hours, minutes, seconds = map(int, found.groups())
            forecasts.append((monotonic(), 3600 * hours + 60 * minutes + seconds))

    receipt = product.stage("prepare", on_line=on_line, memory=memory)
    ended_s, whole_s, lines = monotonic(), product.seconds["prepare"], []
    for share in (0.1, 0.25, 0.5, 0.75) if forecasts else ():
        at_s, left_s = min(forecasts, key=lambda x: abs(ended_s - x[0] - (1 - share) * whole_s))
        lines.append((f"{share:.0%}", left_s, ended_s - at_s, left_s / (ended_s - at_s)))
    print_table(("at", "seconds left, as shown", "in truth", "ratio"), lines)
    return receipt


def _compare_steps(small, large):
    def pace(receipt, step):
        return 1e9 * receipt["step_seconds"][step] / receipt["source"]["bytes"]

    usual = {step: fmean(pace(each, step) for each in small) for step in large["step_seconds"]}
    lines = [(x, usual[x], pace(large, x), pace(large, x) / usual[x]) for x in usual if usual[x]]
    print_table(("step", "seconds a GB, small", "large", "ratio"), lines)
