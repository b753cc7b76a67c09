"""A restore on the private MariaDB, against the last release."""

import os
from functools import partial

from benchmarks.lab import RELEASE
from benchmarks.report import Row, column, interleave

RESTORING = ("pressure.restore=true", "pressure.warmup=0", "pressure.duration=3")
METHOD = """\
Each side prepares once, on a private MariaDB with the default settings, and then restores in each
round. The time is the receipt's, with all checks and the warming of the buffer pool."""


def measure(lab):
    lab.compile_once()
    lab.compile_once(lab.release)
    print(METHOD)
    products = {
        RELEASE: lab.new_product(env=lab.release, private=True),
        "tipoc": lab.new_product(private=True),
    }
    for product in products.values():
        os.sync()
        product.load()
    sides = {name: partial(_restore, product) for name, product in products.items()}
    results = interleave(lab.options.pairs, sides)
    prepare_s = {name: [product.seconds["prepare"]] for name, product in products.items()}
    print(f"tipoc's steps of prepare: {products['tipoc'].prepare_receipt['step_seconds']}")
    for product in products.values():
        lab.discard(product)
    ours, theirs = (column(results[side], "seconds") for side in ("tipoc", RELEASE))
    return [
        Row("a restore on the private MariaDB, s", ours, RELEASE, theirs),
        Row("its prepare, s, once", prepare_s["tipoc"], RELEASE, prepare_s[RELEASE]),
    ]


def _restore(product):
    os.sync()
    restore = product.stage("run", RESTORING)["restore"]
    return {"kind": restore["kind"], "seconds": restore["seconds"], **restore["step_seconds"]}
