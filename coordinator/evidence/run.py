"""A run's manifest, its receipt and its readings."""

from pathlib import Path
from typing import Self

import orjson
from attrs import frozen

from coordinator.evidence.codec import decode, document_of, fitting
from coordinator.evidence.conditions import DeclaredProfile
from coordinator.evidence.experiments import (
    CeilingRun,
    CompareRun,
    LabelledWindow,
    RampRun,
    RunResult,
    SearchLimits,
    SweepRun,
    windows_of,
)
from coordinator.evidence.files import FORMAT_VERSION, Document, read_json, write_whole
from coordinator.evidence.findings import Finding
from coordinator.evidence.load import Load, SourceSummary, TakenBaseline
from coordinator.evidence.receipt import READINGS, Receipt, Status
from coordinator.evidence.values import Amount, Count, WorldSummary
from coordinator.evidence.window import (
    Deployment,
    Server,
    ServerSummary,
    WindowResult,
    WorkerFigures,
)
from coordinator.scenario.model import Mode, Scenario
from shared.base.finding_codes import Code


@frozen(kw_only=True)
class RunPlan:
    run: str
    mode: Mode
    world: WorldSummary
    workload_profile: DeclaredProfile


@frozen(kw_only=True)
class RunManifest(RunPlan):
    attempt_id: str
    scenario: Scenario  # Without secrets.
    rules: Count | None


@frozen
class RulesUsed:
    rules: Count


@frozen(kw_only=True)
class LoadSummary:
    tables: Count
    rows: Count
    source: SourceSummary
    empty_tables: list[str]
    baseline: TakenBaseline
    step_seconds: dict[str, Amount]

    @classmethod
    def of(cls, load: Load) -> Self:
        return cls(
            tables=len(load.tables),
            rows=load.rows,
            source=load.source,
            empty_tables=load.empty_tables,
            baseline=load.baseline,
            step_seconds=load.step_seconds,
        )


@frozen(kw_only=True)
class RunStart(RunPlan):
    """What a receipt holds once its run has passed the checks ahead of the first window."""

    prepare_load: LoadSummary | None  # None in an attempt that was attached to its tables.
    server: ServerSummary


@frozen
class FirstWindow:
    """A run of many windows repeats these from its first."""

    server: Server
    topology: Deployment
    workers: list[WorkerFigures]


@frozen
class UnfinishedWindow:
    """The seconds so far of the window under way, in a run of many."""

    unfinished_window: WindowResult | None = None


# Each mode's result, and a field that a receipt has only once it holds that result.
RESULTS: dict[str, tuple[type[RunResult], str]] = {
    "fixed": (WindowResult, "window"),
    "manual": (WindowResult, "window"),
    "ceiling": (CeilingRun, "steps"),
    "ramp": (RampRun, "steps"),
    "compare": (CompareRun, "pairs"),
    "sweep": (SweepRun, "rounds"),
}


@frozen
class RunReceipt:
    """The parts of receipt.json. A run that did not pass may have only the first two."""

    header: Receipt
    rules: int
    start: RunStart | None
    result: RunResult | None
    unfinished: WindowResult | None
    first_window: FirstWindow | None = None

    @classmethod
    def of(cls, document: Document) -> Self:
        header, start, result = decode(document, Receipt), None, None
        if "mode" in document or header.status == "pass":
            start = decode(document, RunStart)
            kind, mark = RESULTS[start.mode]
            if mark in document or header.status == "pass":
                result = decode(document, kind)
        unfinished = decode(document, UnfinishedWindow).unfinished_window
        has_many = windows_of(result) and not isinstance(result, WindowResult)
        first = decode(document, FirstWindow) if has_many and "topology" in document else None
        return cls(header, decode(document, RulesUsed).rules, start, result, unfinished, first)

    @classmethod
    def read(cls, path: Path) -> Self:
        with fitting(path):
            return cls.of(read_json(path))

    @property
    def windows(self) -> list[LabelledWindow]:
        last = [LabelledWindow("the unfinished window", self.unfinished)] if self.unfinished else []
        return [*windows_of(self.result), *last]

    @property
    def is_only_too_slow(self) -> bool:
        """It missed its minimum rate or a latency limit, and is still a true measurement."""
        window, header = self.result, self.header
        if not (isinstance(window, WindowResult) and header.status == "fail" and window.measured):
            return False
        past_limits = sum(each.code == Code.LATENCY_LIMIT for each in header.findings)
        below_minimum = window.qps < window.throughput.required_min_qps
        return 0 < len(header.failures) == past_limits + below_minimum

    @property
    def stands(self) -> bool:
        """By its own account, its figures are a true measurement."""
        return self.header.claims_pass or self.is_only_too_slow

    @property
    def mode(self) -> Mode | None:
        return self.start.mode if self.start else None


@frozen(kw_only=True)
class Readings:
    """A run's own record. The guard holds the receipt to it, since nothing seals the last one."""

    build: str
    started_at: str
    status: Status
    findings: list[Finding]
    search: SearchLimits | None  # The server's room for sessions bounds it.
    windows: list[WindowResult]

    @classmethod
    def of(cls, receipt: RunReceipt) -> Self:
        header, result = receipt.header, receipt.result
        return cls(
            build=header.build,
            started_at=header.started_at,
            status=header.status,
            findings=header.findings,
            search=result.search if isinstance(result, CeilingRun | RampRun) else None,
            windows=[each.result for each in receipt.windows],
        )

    def write(self, folder: Path) -> None:
        document = {"format_version": FORMAT_VERSION, **document_of(self)}
        write_whole(folder / READINGS, [orjson.dumps(document), b"\n"])
