"""Real workers in four network namespaces serve one audited run, while some die and others join."""

import os
import resource
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import psutil
import pytest
from attrs import frozen

from benchmarks.report import MB, print_table
from benchmarks.watching import MemoryWatch, cpu_s
from shared.base.errors import Failure, Refusal
from shared.db.connections import connect
from shared.db.queries import query
from tests.support.cli import TIPOC, Tipoc
from tests.support.fleets import FLEET_KEY, lent_machine, running, settings
from tests.support.namespaces import Network
from tests.support.servers import SqlServer
from tests.system.survival import events

HOSTS = 4
WORKERS_ON_A_HOST = 16
WORKERS = HOSTS * WORKERS_ON_A_HOST
KILLED = 2 * HOSTS
SESSIONS = 2 * WORKERS
# At full speed, so many sessions would leave the coordinator no CPU on a small machine.
RATE = 400
LEAST_WINDOW_S = 60  # Leases must lapse in it, and new processes start and work.
PORT = 7400
METHOD = f"""\
{WORKERS} worker processes on {HOSTS} hosts, with {SESSIONS} sessions in an open loop.
Each host is a network namespace, and the coordinator and the server have one each too.
A quarter of the way through the window, two workers on each host get SIGKILL. One is restarted by
its tipoc-worker. The other's is killed with it, so that its leases must lapse, and is replaced."""


@frozen(kw_only=True)
class Seen:
    """Of the run, from outside. The CPU and the memory are the coordinator's."""

    first: set[str]  # The workers at the window's start.
    namespaces: Counter[Path]  # How many of those were in each.
    killed: set[str]
    killed_second: float
    window_cpu_share: float
    stage_cpu_s: float
    stage_s: float
    peak_bytes: int


class WorkerHost:
    """One tipoc-worker has a single process, so that it can be killed with it."""

    def __init__(self, host, address, folder, stack):
        def lend(processes):
            log = folder / f"{host.name}.log"
            started = stack.enter_context(lent_machine(address, log, processes, prefix=host.prefix))
            return psutil.Process(started.pid)

        self._lend, self._main, self._single = lend, lend(WORKERS_ON_A_HOST - 1), lend(1)

    def replace_two(self):
        """The ids of the killed processes."""
        victims = [self._main.children()[0], *self._single.children()]
        self._single.suspend()  # Or it might restart its worker first.
        for process in (*victims, self._single):
            process.kill()
        self._lend(1)
        return [each.pid for each in victims]


def measure(lab):
    print(METHOD, flush=True)
    options, folder = lab.options, lab.folder / "fleet"
    folder.mkdir()
    with ExitStack() as stack:
        try:
            network = stack.enter_context(Network(folder))
        except pytest.skip.Exception as why:
            raise Refusal(why.msg) from None
        coordinator = network.add("coordinator")
        url = stack.enter_context(_database(lab, network.add("database"), folder))
        tipoc = Tipoc(folder / "coordinator", f'target.url = "{url}"', name="bench")
        tipoc.program = [*coordinator.prefix, *TIPOC]
        tipoc.env["TIPOC_FLEET_KEY"] = FLEET_KEY
        given = [word for each in options.settings for word in ("--set", each)]
        tipoc.passes("init", *settings(size=options.size), *given)
        tipoc.passes("prepare")

        address = f"tcp://{coordinator.address}:{PORT}"
        hosts = [
            WorkerHost(network.add(f"host-{n + 1}"), address, folder, stack) for n in range(HOSTS)
        ]
        arguments = settings(
            fleet__listen=address,
            fleet__expect_workers=WORKERS,
            pressure__concurrency=SESSIONS,
            pressure__rate=RATE,
            pressure__warmup=options.warmup,
            pressure__duration=max(options.seconds, LEAST_WINDOW_S),
        )
        receipt, seen = _run(tipoc, hosts, [*arguments, *given])
    guard = tipoc.tool("guard", "--attempt-root", tipoc.root)
    _print_figures(options, receipt, seen)
    checks = _checks(receipt, seen) | {"the guard accepts the evidence": guard.returncode == 0}
    print_table(("check", "holds"), [(x, "yes" if holds else "NO") for x, holds in checks.items()])
    for finding in receipt["findings"]:
        print(f"{finding['severity']} {finding['code']}: {finding['text']}")
    if not all(checks.values()):
        raise Failure(f"A check of the fleet does not hold. The guard said:\n{guard.stdout}")


@contextmanager
def _database(lab, host, folder):
    """Its URL. It listens only in its namespace."""
    options = [
        "--bind-address=0.0.0.0",
        "--skip-name-resolve",
        f"--innodb-buffer-pool-size={lab.cache_mib}M",
        "--max-prepared-stmt-count=200000",
    ]
    with ExitStack() as stack:
        with host.entered():
            server = stack.enter_context(SqlServer(folder / "database", options=options))
            with connect(server.endpoint) as connection:
                query(connection, "CREATE USER tipoc")
                query(connection, "GRANT ALL ON bench.* TO tipoc")
        yield f"mysql://tipoc@{host.address}:{server.endpoint.port}/bench"


def _run(tipoc, hosts, arguments):
    """The receipt, and what was seen from outside. No monitor adds to the window's CPU."""
    memory, started_s = MemoryWatch(), time.monotonic()
    with running(tipoc, "run", *arguments) as stage:
        process = psutil.Process(stage.process.pid)
        with memory.watching(process):
            stage.until(lambda now: now["window"] and now["window"]["elapsed_s"], "the warm-up")
            first = stage.until_second(0)
            at_first_s, first_cpu_s = time.monotonic(), cpu_s(process)
            window, pids = first["window"], [each["pid"] for each in first["workers"]]
            zero_s = at_first_s - (window["elapsed_s"] - window["warmup_s"])
            namespaces = Counter(Path(f"/proc/{pid}/ns/net").readlink() for pid in pids)

            _sleep_until(zero_s + window["duration_s"] / 4)
            killed_second = time.monotonic() - zero_s
            killed = [pid for host in hosts for pid in host.replace_two()]
            _sleep_until(zero_s + window["duration_s"])
            share = (cpu_s(process) - first_cpu_s) / (time.monotonic() - at_first_s)

            before_s = _cpu_of_ended_children_s()
            receipt = stage.receipt()
    return receipt, Seen(
        first={each["id"] for each in first["workers"]},
        killed={each["id"] for each in first["workers"] if each["pid"] in killed},
        killed_second=killed_second,
        namespaces=namespaces,
        window_cpu_share=share,
        stage_cpu_s=_cpu_of_ended_children_s() - before_s,
        stage_s=time.monotonic() - started_s,
        peak_bytes=memory.peaks["coordinator"],
    )


def _sleep_until(at_s):
    time.sleep(max(0, at_s - time.monotonic()))


def _cpu_of_ended_children_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _checks(receipt, seen):
    first, killed, spread = seen.first, seen.killed, seen.namespaces
    window_s = receipt["throughput"]["elapsed_seconds"]
    worked = {each["id"] for each in receipt["workers"] if each["transactions"]}
    fenced = {x["worker"] for x in events(receipt, "worker_fenced") if 0 < x["second"] < window_s}
    joined = {each["worker"] for each in events(receipt, "worker_joined")}
    customers = {each["id"] for each in receipt["workers"] if each["tokens"]}
    return {
        f"{WORKERS} workers began, and each worked": len(first) == WORKERS and first <= worked,
        f"they were spread evenly over {HOSTS} namespaces": (
            [*spread.values()] == [WORKERS_ON_A_HOST] * HOSTS
            and Path(f"/proc/{os.getpid()}/ns/net").readlink() not in spread
        ),
        f"the {KILLED} killed were fenced in the window": (
            len(killed) == KILLED and fenced == killed
        ),
        "no other was lost": set(receipt["leases"]["lost_workers"]) == killed,
        f"{KILLED} joined, and each served customers": (
            len(joined) == KILLED and joined <= worked & customers
        ),
        "the run passed, at its full length": (
            receipt["status"] == "pass" and not receipt["partial"]
        ),
        f"all {len(receipt['audit'])} checks of its audit passed": (
            {check["passed"] for check in receipt["audit"]} == {True}
        ),
    }


def _print_figures(options, receipt, seen):
    def after_the_kill(event):
        delays = [each["second"] - seen.killed_second for each in events(receipt, event)]
        return f"{min(delays):.1f} to {max(delays):.1f}" if delays else "never"

    throughput, used_s = receipt["throughput"], receipt["driver"]["coordinator_cpu_seconds"]
    window_s, workers = throughput["elapsed_seconds"], receipt["workers"]
    figures = {
        "world": options.size,
        "window, s": window_s,
        "transactions/s": throughput["transactions_per_second"],
        "coordinator's CPU in the window, s": used_s,
        "the same, % of a core": 100 * used_s / window_s,
        "the same, by the operating system": 100 * seen.window_cpu_share,
        "whole run, s": seen.stage_s,
        "coordinator's CPU in the whole run, s": seen.stage_cpu_s,
        "coordinator's peak memory, MB": seen.peak_bytes / MB,
        "median worker's CPU, % of a core": 100 * median(x["cpu_share"] for x in workers),
        "median worker's memory, MB": median(x["memory_bytes"] for x in workers) / MB,
        "from the kill to fencing, s": after_the_kill("worker_fenced"),
        "from the kill to joining, s": after_the_kill("worker_joined"),
    }
    print_table(("figure", "value"), figures.items())
