"""Bytes for each CPU-second against EGenLoader, and two workers against one."""

import os
from functools import partial

from benchmarks.report import MB, Row, column, interleave

METHOD = """\
Both write files to the same disk. tipoc also hashes each row and each object; EGenLoader does not.
"Whole command" is the coordinator and one worker, from their start until generation has ended.
"Units alone" is the receipt's generation_cpu_seconds, which leaves out start-up and coordinator."""


def measure(lab):
    lab.compile_once()
    print(METHOD)
    sides = {"1 worker": partial(_tipoc, lab, 1), "2 workers": partial(_tipoc, lab, 2)}
    if lab.peer:
        sides = {"EGenLoader": partial(_egen_loader, lab.peer)} | sides
    results = interleave(lab.options.pairs, sides)
    one, two = results["1 worker"], results["2 workers"]
    theirs = column(results.get("EGenLoader"), "MB/CPU-s")
    title = "generation, MB a CPU-second"
    return [
        Row(f"{title}: whole command", column(one, "MB/CPU-s"), "EGenLoader", theirs, at_least=3),
        Row(f"{title}: units alone", column(one, "MB/unit CPU-s"), "EGenLoader", theirs),
        Row(
            "generation with 2 workers, MB a second",
            column(two, "MB/s"),
            "1 worker",
            column(one, "MB/s"),
            at_least=1.8,
        ),
    ]


def _tipoc(lab, workers):
    product = lab.new_product(f"fleet.local_workers={workers}")
    os.sync()
    source, all_cpu_s = product.generate()
    lab.discard(product)
    size = source["bytes"] / MB
    return {
        "MB": size,
        "MB/s": size / source["generation_seconds"],
        "MB/CPU-s": size / all_cpu_s,
        "MB/unit CPU-s": size / source["generation_cpu_seconds"],
    }


def _egen_loader(peer):
    size, seconds, used_s = peer.generate()
    return {"MB": size / MB, "MB/s": size / MB / seconds, "MB/CPU-s": size / MB / used_s}
