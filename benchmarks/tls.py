"""What TLS costs the driver."""

from functools import partial

from benchmarks.cores import layouts, on
from benchmarks.report import Row, column, interleave
from coordinator.engines.private.engine import warm_buffer_pool
from shared.base.errors import Failure
from shared.base.host import usable_cores
from shared.world.catalog import TABLES
from tests.support.targets import target_at

KEYS = ("µs/transaction", "transactions/s", "server µs/transaction", "wake-ups/transaction")


def measure(lab):
    product = lab.prepared
    lab.offer_tls()
    warm_buffer_pool(target_at(product.endpoint), list(TABLES), usable_cores())
    print("One worker process, on a server that now offers TLS.")
    available = layouts()
    sides = {
        f"{tls}, {layout}": partial(on, layout, lab.server_process, _window, lab, tls)
        for layout in available
        for tls in ("off", "required")
    }
    results = interleave(lab.options.pairs, sides)

    def row(measure, key, layout, **mark):
        ours, theirs = (column(results[f"{tls}, {layout}"], key) for tls in ("required", "off"))
        return Row(f"{measure} with TLS, {layout}", ours, "without", theirs, **mark)

    return [
        each
        for layout in available
        for each in (
            row("driver µs a transaction", "µs/transaction", layout, at_most=1.25),
            row("transactions a second", "transactions/s", layout),
            row("server µs a transaction", "server µs/transaction", layout),
        )
    ]


def _window(lab, tls):
    run = lab.window("fleet.local_workers=1", f"target.tls={tls}")
    used = run.receipt["topology"]
    if (used["transport"], used["tls"]) != ("tuned", tls):
        raise Failure(f"The run had the {used['transport']} transport, with TLS {used['tls']}.")
    return {key: run.figures[key] for key in KEYS}
