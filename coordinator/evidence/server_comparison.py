"""comparison.json, which `tipoc-compare` writes. The evidence itself is in the runs it names."""

from attrs import frozen

from coordinator.evidence.conditions import DifferingCondition
from coordinator.evidence.experiments import Comparison, Pair
from coordinator.evidence.findings import Judged
from coordinator.evidence.receipt import Status
from coordinator.evidence.values import Count, Sha256, WorldSummary

COMPARISON = "comparison.json"


@frozen(kw_only=True)
class ComparedSide:
    name: str
    label: str
    note: str
    scenario_file: str
    attempt_root: str
    attempt_id: str


@frozen(kw_only=True)
class TrialRun:
    pair: Count | None  # None if its pair was run again, with text statements on both sides.
    side: str
    run: str  # Its folder.
    status: Status
    receipt_sha256: Sha256


@frozen(kw_only=True)
class ServerComparison(Judged):
    status: Status
    build: str
    started_at: str
    ended_at: str
    a: ComparedSide
    b: ComparedSide
    world: WorldSummary
    restore: bool
    comparison: Comparison
    runs: list[TrialRun]
    pairs: list[Pair]
    differing_conditions: list[DifferingCondition]
