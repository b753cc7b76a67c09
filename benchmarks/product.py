"""tipoc, driven through its commands, and read from its receipts and from outside."""

import json
import os
import signal
import threading
from contextlib import nullcontext
from time import monotonic

import psutil
from attrs import define

from benchmarks.watching import cpu_s, family, wake_ups, workers_of
from coordinator.run.window import start_delay_s
from shared.base.errors import Failure
from tests.support.cli import Tipoc
from tests.support.servers import url_of


@define
class Run:
    receipt: dict
    starts_s: float  # The measured window, on the monotonic clock, to about a tenth of a second.
    outside_cpu_s: float  # Of all tipoc's processes, by the operating system.
    server_cpu_s: float
    batch_scheduled: bool
    wake_ups: int  # Of the workers.

    @property
    def figures(self):
        receipt, used_s = self.receipt, self.receipt["driver"]["cpu_seconds"]
        throughput, overall = receipt["throughput"], receipt["all_transactions"]
        results = receipt["transactions"]["trade_result"]["count"]
        return {
            "transactions/s": throughput["transactions_per_second"],
            "statements/s": throughput["statement_qps"],
            "µs/transaction": 1e6 * used_s / overall["count"],
            "µs/statement": 1e6 * used_s / throughput["executed_statement_count"],
            "server µs/transaction": 1e6 * self.server_cpu_s / overall["count"],
            "workers": len(receipt["workers"]),
            "wake-ups/transaction": self.wake_ups / overall["count"],
            "round trips/transaction": (receipt["round_trips"] or 0) / overall["count"],
            "statements/transaction": throughput["executed_statement_count"] / overall["count"],
            "Trade-Result %": 100 * results / overall["count"],
            "p50 ms": overall["latency_ms"]["p50"],
            "p99 ms": overall["latency_ms"]["p99"],
            "CPU from outside / receipt": self.outside_cpu_s / used_s,
        }


class Product:
    def __init__(self, folder, endpoint, settings, env=None):
        self.folder, self.endpoint = folder, endpoint
        self.seconds = {}  # The wall time of each stage's latest command.
        self.prepare_receipt = None
        target = f'target.url = "{url_of(endpoint)}"' if endpoint else ""
        self._tipoc = Tipoc(folder, target, env, name="bench")
        self._settings = dict(setting.split("=", 1) for setting in settings)

    def load(self):
        self.stage("init")
        self.prepare_receipt = self.stage("prepare")

    def guard(self):
        return self._tipoc.tool("guard", "--attempt-root", self._tipoc.root)

    def resume(self, on_line):
        """Prepare again, as after a crash just before the receipt was written."""
        (self._tipoc.root / "prepare.json").unlink()
        return self.stage("prepare", on_line=on_line)

    def generate(self, memory=None):
        """Interrupt prepare once it has generated: its `source`, and all CPU used until then."""
        used = []

        def on_line(process, line):
            if line.startswith("generate: done"):
                used.append(cpu_s(*family(process)))
                process.send_signal(signal.SIGINT)

        self.stage("init")
        receipt = self.stage("prepare", on_line=on_line, memory=memory, enough=lambda: used)
        return receipt["source"], used[0]

    def window(self, warmup_s, seconds, settings, server=None, env=None, memory=None):
        readings, timers, servers = [], [], [server] if server else []

        def read(process):
            processes = family(process)
            batch = psutil.LINUX and any(
                os.sched_getscheduler(each.pid) == os.SCHED_BATCH for each in processes
            )
            used = monotonic(), cpu_s(*processes), cpu_s(*servers)
            readings.append((*used, batch, wake_ups(*workers_of(process))))

        def on_line(process, line):
            if line.startswith("Pressure:"):
                for at_s in (warmup_s, warmup_s + seconds):
                    timers.append(
                        threading.Timer(start_delay_s(warmup_s) - 0.02 + at_s, read, [process])
                    )
                    timers[-1].start()

        settings = (f"pressure.warmup={warmup_s}", f"pressure.duration={seconds}", *settings)
        try:
            receipt = self.stage("run", settings, on_line, env, memory)
        finally:
            for timer in timers:
                timer.cancel()
        first, last = readings
        woken = sum(count - first[4].get(thread, 0) for thread, count in last[4].items())
        return Run(receipt, first[0], last[1] - first[1], last[2] - first[2], first[3], woken)

    def stage(self, name, settings=(), on_line=None, env=None, memory=None, enough=lambda: False):
        """The receipt. The stage must pass, unless `enough` says that it went far enough."""
        merged = self._settings | dict(setting.split("=", 1) for setting in settings)
        arguments = [word for pair in merged.items() for word in ("--set", "=".join(pair))]
        tipoc, output, said = self._tipoc, self.folder / "receipt.json", []
        usual, tipoc.env = tipoc.env, tipoc.env | (env or {})
        started_s = monotonic()
        with output.open("w") as file, tipoc.start(name, "--json", *arguments, stdout=file) as run:
            tipoc.env = usual
            process = psutil.Process(run.pid)
            try:
                with memory.watching(process) if memory else nullcontext():
                    for line in run.stderr:
                        said.append(line)
                        if on_line:
                            on_line(process, line)
                run.wait()
            finally:
                run.kill()
        self.seconds[name] = monotonic() - started_s
        if run.returncode and not enough():
            raise Failure(
                f"tipoc {name} ended with status {run.returncode}:\n{''.join(said[-30:])}"
            )
        return json.loads(output.read_text())
