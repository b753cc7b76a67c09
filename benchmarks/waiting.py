"""The time that a user waits for prepare and around a run, against the last release."""

from functools import partial

from benchmarks.lab import RELEASE
from benchmarks.report import Row, column, interleave, print_medians

WARMUP_S, WINDOW_S = 2, 10
METHOD = f"""\
Each is the wall time of the whole command, with default settings and compiled kernels cached, on
the benchmark's own server. A run has {WARMUP_S} s of warm-up and {WINDOW_S} s measured, and its
overhead is all the rest."""


def measure(lab):
    lab.compile_once()
    lab.compile_once(lab.release)
    print(METHOD)
    sides = {name: partial(_figures, lab, name) for name in (RELEASE, "tipoc")}
    results = interleave(lab.options.pairs, sides)
    steps = [key for key in results["tipoc"][0] if key in results[RELEASE][0]]
    print_medians("seconds", results, steps)

    def row(measure, key, **mark):
        ours, theirs = (column(results[side], key) for side in ("tipoc", RELEASE))
        return Row(measure, ours, RELEASE, theirs, **mark)

    return [
        row("all of prepare, s", "prepare", at_most=0.8),
        row("a run's overhead, s", "run overhead", at_most=0.7),
    ]


def _figures(lab, name):
    product = lab.load_afresh(name)
    product.stage("run", [f"pressure.warmup={WARMUP_S}", f"pressure.duration={WINDOW_S}"])
    return {
        "prepare": product.seconds["prepare"],
        **product.prepare_receipt["step_seconds"],
        "run overhead": product.seconds["run"] - WARMUP_S - WINDOW_S,
    }
