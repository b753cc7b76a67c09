"""Changes to stored runs, for the tests of tipoc-results."""

from tests.coordinator.guard.evidence import with_failure

HOSTILE = '=1+1,"x" <script>alert(1)</script> [red]{{7*7}} \x9b2J 東京'


def fixed_runs(made, *rates, **options):
    """The folders of new runs at these rates."""
    first = made.runs + 1
    for qps in rates:
        made.fixed(qps, **{"seconds": 2, "minimum": 0, **options})
    return [made.root / f"runs/{number:04}" for number in range(first, made.runs + 1)]


def labelled(evidence, folder, label, note=""):
    with evidence.editing(f"runs/{folder.name}/manifest.json") as plan:
        plan["scenario"].update(label=label, note=note)
    evidence.reseal()


def killed(evidence, folder, measured=True):
    """As a kill leaves it: a receipt that was written ahead, and a torn last row."""
    with evidence.editing(f"runs/{folder.name}/receipt.json") as receipt:
        receipt |= with_failure("tipoc run did not finish.", "unfinished", "interrupted")
        receipt |= {"files": {}, "partial": True, "audit": []}
        if not measured:
            del receipt["window"], receipt["throughput"]
    with (folder / "intervals.csv").open("a") as file:
        file.write("1,2,77")
    evidence.reseal()
