"""A repeat check of the tables in layout 1, which hashes the columns, against layout 2."""

from functools import partial

from benchmarks.report import MB, Row, column, interleave, print_table
from benchmarks.watching import cpu_s


def measure(lab):
    products = {f"layout {n}": lab.new_product(f"prepare.layout_version={n}") for n in (1, 2)}
    for product in products.values():
        product.load()
    print_table(
        ("first prepare", "MB of CSV", "generate s", "import s", "first check s"),
        [(name, *_first(product.prepare_receipt)) for name, product in products.items()],
    )
    print("The repeat check is that of a resumed prepare, which finds every table loaded.")
    sides = {name: partial(_again, lab, product) for name, product in products.items()}
    results = interleave(lab.options.pairs, sides)
    for product in products.values():
        lab.discard(product)
    one, two = (column(rounds, "check s") for rounds in results.values())
    return [Row("repeat check in layout 2, s", two, "layout 1", one)]


def _first(receipt):
    steps = receipt["step_seconds"]
    seconds = (steps[name] for name in ("generate", "import", "verify_tables"))
    return receipt["source"]["bytes"] / MB, *seconds


def _again(lab, product):
    used_s = {}

    def on_line(_, line):
        if ": done in " in line:
            used_s[line.partition(":")[0]] = cpu_s(lab.server_process)

    receipt = product.resume(on_line)
    return {
        "method": " and ".join(receipt["tables"]["trade"]["target"]["methods"]),
        "check s": receipt["step_seconds"]["verify_tables"],
        "server CPU s": used_s["verify tables"] - used_s["import"],
    }
