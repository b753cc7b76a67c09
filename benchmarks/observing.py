"""What pressure.observe costs, in throughput and in the driver's CPU."""

from functools import partial

from benchmarks.report import Row, column, interleave, print_medians

FIGURES = ("transactions/s", "µs/transaction", "server µs/transaction", "p50 ms", "p99 ms")


def measure(lab):
    lab.prepared.window(1, 1, (), lab.server_process)  # It compiles, if that is still to do.
    sides = {name: partial(_window, lab, name == "on") for name in ("on", "off")}
    results = interleave(lab.options.pairs, sides)
    print_medians("pressure.observe", results, FIGURES)

    def row(name, key, **mark):
        on, off = column(results["on"], key), column(results["off"], key)
        return Row(f"observing: {name}", on, "off", off, **mark)

    return [
        row("transactions a second", "transactions/s", at_least=0.97),
        row("driver µs a transaction", "µs/transaction", at_most=1.05),
    ]


def _window(lab, observe):
    figures = lab.window(f"pressure.observe={str(observe).lower()}").figures
    return {key: figures[key] for key in FIGURES}
