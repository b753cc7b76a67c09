"""What the scheduling policy, the transport and the statement form each cost or save."""

import os
import sys
from contextlib import ExitStack
from functools import partial

import psutil

from benchmarks.report import column, interleave, print_medians
from benchmarks.watching import started
from shared.base.errors import Failure
from shared.base.host import usable_cores
from tests.support.servers import ROOT

PACED = "pressure.rate=300"
FIGURES = ("µs/statement", "statements/s", "p50 ms", "p99 ms")
RELATIVE = ("CPU / default's", "rate / default's")


def measure(lab):
    lab.prepared.window(1, 1, (), lab.server_process)  # It compiles, if that is still to do.
    side = partial(partial, _window, lab)
    sides = {
        "default": side(),
        "no SCHED_BATCH": side(batch=False),
        "text statements": side("pressure.prepared_statements=false"),
        "plain transport": side("pressure.transport=plain"),
        "busy host": side(busy=True),
        "busy host, no SCHED_BATCH": side(busy=True, batch=False),
        "busy host, paced": side(PACED, busy=True),
        "busy host, paced, no SCHED_BATCH": side(PACED, busy=True, batch=False),
    }
    print(f"A busy host has a spinning process for each core. Paced is {PACED}.")
    results = interleave(lab.options.pairs, sides)
    for rounds in results.values():
        for relative, key in zip(RELATIVE, FIGURES, strict=False):
            for figures, default in zip(rounds, column(results["default"], key), strict=True):
                figures[relative] = figures[key] / default
    print_medians("variant", results, FIGURES + RELATIVE)


def _window(lab, *settings, batch=True, busy=False):
    with ExitStack() as hogs:
        for _ in range(usable_cores() if busy else 0):
            hogs.enter_context(started([sys.executable, "-c", "while True: pass"]))
        run = lab.window(*settings, env=None if batch else _without_the_policy(lab.folder))
    if run.batch_scheduled != (batch and psutil.LINUX):
        raise Failure(
            f"SCHED_BATCH was {'on' if run.batch_scheduled else 'off'}, against the plan."
        )
    topology = run.receipt["topology"]
    form = f"{topology['transport']} with {topology['statement_form']}"
    return {"transport": form} | {key: run.figures[key] for key in FIGURES}


def _without_the_policy(folder):
    """The environment of a Python that lacks the call, as it does on macOS."""
    (site := folder / "no-policy").mkdir(exist_ok=True)
    (site / "sitecustomize.py").write_text("import os\nvars(os).pop('sched_setscheduler', None)\n")
    return {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}"}
