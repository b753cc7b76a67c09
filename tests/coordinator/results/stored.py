"""Changes to stored runs, for the tests of tipoc-results."""

import re
import tarfile
from pathlib import Path

from coordinator.analysis.comparison.fairness import findings_of_pairs
from coordinator.analysis.comparison.likeness import likeness_of_pairs
from coordinator.analysis.comparison.outcome import judge_comparison, order_of, with_ratios
from coordinator.evidence.codec import write_parts
from coordinator.evidence.experiments import ComparedSide, Pair, ServerComparison, Trial, TrialRun
from coordinator.evidence.files import sha256_of
from coordinator.evidence.run import RunReceipt
from coordinator.scenario.model import SideNames
from shared.base.build import build_id
from tests.coordinator.guard.evidence import Evidence, with_failure
from tests.coordinator.guard.synthetic import Synthetic

COMPARED = "comparisons/0001"
PRIVATE_LABEL, PRIVATE_NOTE = "planted-label", "planted-note"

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


def in_place(root):
    """An attempt that is there already, to spoil."""
    evidence = Evidence.__new__(Evidence)
    evidence.root = root
    return evidence


def _side(runs, name, rates):
    """Its first run failed, is private, and is no trial."""
    made = Synthetic(runs / name / "attempt-0001")
    labelled(made, *fixed_runs(made, 77, minimum=1000), PRIVATE_LABEL, PRIVATE_NOTE)
    folders, identity = fixed_runs(made, *rates), made.read("manifest.json")["attempt_id"]
    for path in made.root.rglob("*.json*"):
        text = path.read_text().replace(identity, name.encode().hex())
        path.write_text(text.replace('"name": "trial"', f'"name": "{name}"'))
    made.reseal()
    paths = {"scenario_file": str(runs.parent / f"{name}.toml"), "attempt_root": str(made.root)}
    side = ComparedSide(name=name, label="", note="", attempt_id=name.encode().hex(), **paths)
    return side, folders


def compared_servers(runs):
    """Made-up attempts and their comparison, laid out as tipoc-compare leaves them."""
    (a, of_a), (b, of_b) = _side(runs, "near", range(1000, 1010)), _side(runs, "far", [800] * 10)
    pairs, trials, names = [], [], SideNames(a.name, b.name)
    for number, both in enumerate(zip(of_a, of_b, strict=True), 1):
        receipts = [RunReceipt.read(folder / "receipt.json") for folder in both]
        windows = (Trial(each.result) for each in receipts)
        pairs.append(with_ratios(Pair(number, order_of(number), *windows)))
        for side in order_of(number):
            folder = both[side == "B"]
            sealed = {"run": str(folder), "receipt_sha256": sha256_of(folder / "receipt.json")}
            trials.append(TrialRun(pair=number, side=side, status="pass", **sealed))
    result = ServerComparison(
        findings=findings_of_pairs(pairs, names),
        status="pass",
        build=build_id(),
        started_at="2026-12-26T10:00:00+00:00",
        ended_at="2026-12-26T10:05:00+00:00",
        a=a,
        b=b,
        world=receipts[0].start.world,
        restore=False,
        comparison=judge_comparison(pairs, 10, 0.0, names),
        runs=trials,
        pairs=pairs,
        differing_conditions=likeness_of_pairs(pairs).differences,
    )
    write_parts(runs / COMPARED / "comparison.json", result)


def exported(call, *words, name="proof"):
    """The unpacked folder, and the hash that was printed, by its file."""
    said = call("export", *words, "-o", f"out/{name}.tgz").stdout
    with tarfile.open(f"out/{name}.tgz") as archive:
        for entry in archive:
            if entry.isfile():
                Path(entry.name).parent.mkdir(parents=True, exist_ok=True)
                Path(entry.name).write_bytes(archive.extractfile(entry).read())
    return Path(name), dict(re.findall(r"The chain ends at (\S+): (\w{64})", said))
