"""More workers, each with the same sessions: even shares, level CPU, a small coordinator."""

from functools import partial
from statistics import mean

from benchmarks.report import interleave, print_medians

COUNTS = (1, 2, 4, 8)
FIGURES = ("transactions/s", "µs/transaction", "tokens off the mean %", "coordinator's CPU %")


def measure(lab):
    lab.prepared.window(1, 1, (), lab.server_process)  # It compiles, if that is still to do.
    print(
        f"{lab.options.sessions} customer sessions for each worker. Shown are the worker furthest "
        "from an even share of the tokens, and the coordinator's share of the driver's CPU."
    )
    sides = {str(count): partial(_window, lab, count) for count in COUNTS}
    print_medians("workers", interleave(lab.options.pairs, sides), FIGURES)


def _window(lab, count):
    sessions = count * lab.options.sessions
    run = lab.window(f"fleet.local_workers={count}", f"pressure.concurrency={sessions}")
    tokens, driver = [each["tokens"] for each in run.receipt["workers"]], run.receipt["driver"]
    figures = run.figures | {
        "tokens off the mean %": 100 * max(abs(each / mean(tokens) - 1) for each in tokens),
        "coordinator's CPU %": 100 * driver["coordinator_cpu_seconds"] / driver["cpu_seconds"],
    }
    return {key: figures[key] for key in FIGURES}
