"""Statements a second from one saturated worker, against sysbench's from one saturated core."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from time import monotonic, sleep

from benchmarks.cores import pinned, two_cores, why_not_apart
from benchmarks.report import Row, column, interleave, print_medians, show_figures
from benchmarks.saturation import LEAST_BUSY, LEAST_SPARE, watch
from benchmarks.stand_in import StandIn
from benchmarks.sysbench import Sysbench
from benchmarks.watching import cpu_s, family
from coordinator.run.window import start_delay_s
from shared.base.errors import Failure
from tests.support.servers import url_of

SESSIONS = (24, 32, 64)  # For each try.
THREADS = (2, 4, 8, 16, 32, 64)
RECORDED_S, LONGEST_WARMUP_S, TRIAL_S = 10, 5, 2
LAST_S = 0.2  # Of the window. It is not watched, in case the window began early.
MOST_ERRORS = 0.005  # A recorded reply that fits no new request comes round many times.
RATE = "statements/CPU-s"
SHOWN = (RATE, "statements/s", "statements/transaction", "core busy %", "stand-in spare %")
METHOD = f"""\
Each driver has one core. A stand-in has another, and answers over TCP with replies that it recorded
from the real server, in a run of that driver. There is a figure only if the driver kept its core
{LEAST_BUSY:.0%} busy, and the stand-in had no request to answer for {LEAST_SPARE:.0%} of the time.
tipoc is a whole `tipoc run` of the standard mix, with one worker.
Its replies are from the world of --size. It runs on a small world that is then thrown away, and
fails its audit, since nothing was written. Its coordinator shares the worker's core, so for both
drivers the statements are divided by the CPU time of the process that sent them.
sysbench runs oltp_read_write, prepared, with whichever number of threads does best in a trial.
Its BEGIN and COMMIT count as statements, and tipoc's COMMIT does not."""


def measure(lab):
    if reason := why_not_apart():
        print(f"Nothing is measured, since {reason}.")
        return []
    print(METHOD)
    with ExitStack() as stack:

        def stand_in():
            return stack.enter_context(StandIn(lab.server.endpoint, two_cores()[1]))

        sides = {"tipoc": _tipoc_side(lab, stand_in())}
        if shutil.which("sysbench"):
            sides["sysbench"] = _sysbench_side(lab, stand_in())
        sides = {name: partial(_saturated, name, side) for name, side in sides.items()}
        results = interleave(lab.options.pairs, sides)
    print_medians("driver", results, SHOWN)

    def row(measure, key, **mark):
        ours, theirs = (column(results.get(side), key) for side in ("tipoc", "sysbench"))
        return Row(measure, ours, "sysbench", theirs, **mark)

    return [
        row("statements a second from a saturated core", RATE, at_least=2),
        row("the same, without sysbench's BEGIN and COMMIT either", "reads and writes/CPU-s"),
        row("the same, with tipoc's coordinator on that core", "statements/s"),
        row("transactions a second from a saturated core", "transactions/CPU-s"),
    ]


def _saturated(name, tries):
    for window in tries:
        load, figures = window()
        if not load.problem:
            return figures
        print(f"  {name} was not saturated: {load.problem}.", flush=True)
    raise Failure(f"There is no figure, since {name} was not saturated in {len(tries)} tries.")


def _on_its_core(lab):
    core, other = two_cores()
    return pinned(lab.server_process, other, core)


def _through(stand_in, product):
    return f"target.url={url_of(stand_in.before(product.endpoint))}", "target.tls=off"


def _tipoc_side(lab, stand_in):
    lengths = "pressure.warmup=0", f"pressure.duration={min(RECORDED_S, 2 * lab.options.seconds)}"
    settings = *_through(stand_in, lab.prepared), *lengths
    receipt = lab.prepared.stage("run", settings)
    print(f"  recorded: {show_figures(_mix(receipt))}", flush=True)
    stand_in.end_recording()
    return [partial(_tipoc, lab, stand_in, sessions) for sessions in SESSIONS]


def _tipoc(lab, stand_in, sessions):
    warmup_s, seconds, loads = min(lab.options.warmup, LONGEST_WARMUP_S), lab.options.seconds, []
    product = lab.new_product("size=10M")
    product.load()

    def watch_window(coordinator):
        sleep(start_delay_s(warmup_s) + warmup_s)
        return watch(family(coordinator), two_cores()[0], stand_in, seconds - LAST_S)

    def on_line(process, line):
        if line.startswith("Pressure:"):
            loads.append(pool.submit(watch_window, process))

    settings = (
        *_through(stand_in, product),
        "fleet.local_workers=1",
        f"pressure.concurrency={sessions}",
        f"pressure.warmup={warmup_s}",
        f"pressure.duration={seconds}",
    )
    with ThreadPoolExecutor(1) as pool, _on_its_core(lab):
        receipt = product.stage("run", settings, on_line, enough=lambda: loads)
    lab.discard(product)
    overall, driver, rates = receipt["all_transactions"], receipt["driver"], receipt["throughput"]
    if overall["errors"]:
        print(f"  Some recorded replies did not fit: {receipt['outcomes']['problems']}")
    if overall["errors"] > MOST_ERRORS * overall["count"]:
        raise Failure("There is no figure, since too many transactions ended early.")
    share = (driver["cpu_seconds"] - driver["coordinator_cpu_seconds"]) / seconds
    load = loads[0].result()
    figures = _figures(rates["statement_qps"], rates["transactions_per_second"], share, load)
    return load, {"sessions": sessions} | figures | _mix(receipt) | {"errors": overall["errors"]}


def _mix(receipt):
    count = receipt["all_transactions"]["count"]
    return {
        "transactions": count,
        "statements/transaction": receipt["throughput"]["executed_statement_count"] / count,
        "Trade-Result %": 100 * receipt["transactions"]["trade_result"]["count"] / count,
    }


def _sysbench_side(lab, stand_in):
    sysbench = Sysbench(lab.server.new_database())
    with sysbench.running(1, stand_in) as run:
        run.next_report()
    stand_in.end_recording()
    window, rates = partial(_sysbench, lab, sysbench, stand_in), {}
    for threads in THREADS:
        load, figures = window(TRIAL_S, threads)
        rates[threads] = 0 if load.problem else figures[RATE]
        outcome = load.problem or f"{figures[RATE]:,.0f} {RATE}"
        print(f"  trial, sysbench with {threads} threads: {outcome}", flush=True)
    best, *others = sorted(rates, key=rates.get, reverse=True)
    return [partial(window, lab.options.seconds, threads) for threads in (best, best, *others)]


def _sysbench(lab, sysbench, stand_in, seconds, threads):
    with _on_its_core(lab), sysbench.running(threads, stand_in) as run:
        first_s, first_cpu_s = monotonic(), cpu_s(run.process)
        load = watch([run.process], two_cores()[0], stand_in, seconds)
        share = (cpu_s(run.process) - first_cpu_s) / (monotonic() - first_s)
        reports = [run.next_report() for _ in range(seconds)]
    transactions, statements = (sum(each) / seconds for each in zip(*reports, strict=True))
    return load, {"threads": threads} | _figures(statements, transactions, share, load, controls=2)


def _figures(statements, transactions, share, load, controls=0):
    """From the rates a second, and the share of a core that the sending process had."""
    return {
        RATE: statements / share,
        "reads and writes/CPU-s": (statements - controls * transactions) / share,
        "statements/s": statements,
        "transactions/CPU-s": transactions / share,
        "statements/transaction": statements / transactions,
        "core busy %": 100 * load.driver_busy,
        "stand-in spare %": 100 * load.stand_in_spare,
    }
