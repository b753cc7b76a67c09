"""The time that a user waits for prepare and around a run, against the release."""

import os
from functools import partial

from benchmarks.report import Row, column, interleave, print_medians

WARMUP_S, WINDOW_S = 2, 10
METHOD = f"""\
Each is the wall time of the whole command, with compiled kernels cached. A run has {WARMUP_S} s of
warm-up and {WINDOW_S} s measured, and its overhead is all the rest."""


def measure(lab):
    lab.compile_once()
    lab.compile_once(lab.release)
    print(METHOD)
    sides = {"release": partial(_release, lab), "tipoc": lambda: _figures(lab.load_afresh())}
    results = interleave(lab.options.pairs, sides)
    print_medians("seconds", results, list(results["tipoc"][0]))

    def row(measure, key, **mark):
        ours, theirs = (column(results[side], key) for side in ("tipoc", "release"))
        return Row(measure, ours, "the release", theirs, **mark)

    overhead = column(results["tipoc"], "run overhead")
    return [
        row("all of prepare, s", "prepare", at_most=0.7),
        row("a run's overhead, s", "run overhead"),
        Row("the same", overhead, "the most allowed", [3] * len(overhead), at_most=1),
    ]


def _release(lab):
    product = lab.new_product(env=lab.release)
    os.sync()
    product.load()
    try:
        return _figures(product)
    finally:
        lab.discard(product)


def _figures(product):
    product.stage("run", [f"pressure.warmup={WARMUP_S}", f"pressure.duration={WINDOW_S}"])
    return {
        "prepare": product.seconds["prepare"],
        **product.prepare_receipt["step_seconds"],
        "run overhead": product.seconds["run"] - WARMUP_S - WINDOW_S,
    }
