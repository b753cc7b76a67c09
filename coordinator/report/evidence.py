"""What a report is made from: a run's files, and the windows that its receipt holds."""

import csv
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from coordinator.evidence.files import read_json, sha256_of
from coordinator.experiments.points import Point

Document = dict[str, Any]


@frozen
class Window:
    label: str  # Such as "step 2" or "pair 3 B". A fixed run's only window has none.
    result: Document

    @property
    def measured(self) -> bool:
        return bool(self.result["throughput"]["executed_statement_count"])

    @property
    def qps(self) -> float:
        return float(self.result["throughput"]["statement_qps"])

    @property
    def p99_ms(self) -> float:
        return float(self.result["all_transactions"]["latency_ms"]["p99"] or 0)

    @property
    def flaw(self) -> str | None:
        """Why an experiment does not count it."""
        return Point.of(self.result).flaw


@frozen
class Evidence:
    receipt: Document
    receipt_sha256: str
    attempt: Document
    prepared: Document
    scenario: Document | None  # None if the run ended before it had written its plan.
    windows: list[Window]
    seconds: dict[int, list[dict[str, str]]]  # The rows of intervals.csv, by window.

    @property
    def mode(self) -> str | None:
        return self.receipt.get("mode")


def read_evidence(folder: Path) -> Evidence:
    root, plan = folder.parents[1], folder / "manifest.json"
    receipt = read_json(folder / "receipt.json")
    seconds = defaultdict(list)
    with suppress(FileNotFoundError), (folder / "intervals.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            seconds[int(row["window"])].append(row)
    return Evidence(
        receipt=receipt,
        receipt_sha256=sha256_of(folder / "receipt.json"),
        attempt=read_json(root / "manifest.json"),
        prepared=read_json(root / "prepare.json"),
        scenario=read_json(plan)["scenario"] if plan.exists() else None,
        windows=_windows(receipt),
        seconds=dict(seconds),
    )


def _windows(receipt: Document) -> list[Window]:
    found = [("", receipt)]
    found += [(f"step {n}", step) for n, step in enumerate(receipt.get("steps", []), 1)]
    for pair in receipt.get("pairs", []):
        found += [(f"pair {pair['number']} {x}", pair[x.lower()]) for x in pair["order"]]
    return [Window(label, result) for label, result in found if (result or {}).get("throughput")]
