"""What the report works out over all of a run's windows."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Literal, NamedTuple

from attrs import define

from coordinator.analysis.comparison.likeness import likeness_of_pairs
from coordinator.analysis.comparison.likeness_findings import shown_values
from coordinator.analysis.search.points import Point
from coordinator.analysis.verdict.departures import distinct_departures
from coordinator.analysis.verdict.driver import distant
from coordinator.analysis.verdict.latency_limits import breaches, latencies_of
from coordinator.evidence.experiments import (
    CeilingRun,
    CompareRun,
    LabelledWindow,
    LatencyLimit,
    Pair,
    RampRun,
    SearchLimits,
    SweepRun,
    comparison_of,
)
from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import TransactionFigures, WindowResult, WorkerFigures
from coordinator.report.evidence import Evidence
from coordinator.report.formats import figure, transaction_name
from coordinator.scenario.row_keys import ALL
from shared.workload.transaction_types import TransactionType

WORKERS_SHOWN = 16


@define
class CheckSummary:
    name: str
    detail: str
    passed: int = 0
    failed: int = 0


class Medians(NamedTuple):
    p50: float
    p99: float
    retries: float


class ConditionRows(NamedTuple):
    """Each row is a name, A's values and B's."""

    differing: list[tuple[str, str, str]]
    one_sided: list[tuple[str, str, str]]  # Variables that only one of the servers has.
    unknown: list[str]


def featured(evidence: Evidence) -> list[LabelledWindow]:
    """The windows shown in detail: the last of each side, of the best step or cell, or of all."""
    windows = [each for each in evidence.windows if each.result.measured] or evidence.windows
    result = evidence.receipt.result
    last = {each.label[-1]: each for each in windows if each.label.startswith("pair ")}
    if last and comparison_of(result):
        return [last[side] for side in sorted(last)]
    at = result.best_step if isinstance(result, CeilingRun) else None
    if isinstance(result, SweepRun) and result.sweep.best is not None:
        at = next(reversed(result.windows_of(result.sweep.best)), None)
    return ([window for window in windows if window.result is at] or windows)[-1:]


def departures_by_side(evidence: Evidence) -> dict[str, list[str]]:
    """The departures under "This", or under each side's name if a comparison's sides differ."""
    windows = evidence.windows
    found = {"This": distinct_departures(each.result for each in windows)}
    if isinstance(result := evidence.receipt.result, CompareRun):
        of_a, of_b = (
            distinct_departures(each.result for each in windows if each.label.endswith(side))
            for side in "AB"
        )
        if of_a != of_b:
            found = {result.comparison.a_name: of_a, result.comparison.b_name: of_b}
    if isinstance(result, SweepRun) and len({tuple(x.result.departures) for x in windows}) > 1:
        found = {"Some of this sweep": found["This"]}
    return {whose: departures for whose, departures in found.items() if departures}


def checks(
    windows: Sequence[LabelledWindow], of: Callable[[WindowResult], list[CheckResult]]
) -> list[CheckSummary]:
    """Each check over all windows, failed ones first, with the words of its first failure."""
    found: dict[str, CheckSummary] = {}
    for window in windows:
        for each in of(window.result):
            check = found.setdefault(each.name, CheckSummary(each.name, each.detail))
            if not each.passed and not check.failed:
                check.detail = window.prefix + each.detail
            check.passed += each.passed
            check.failed += not each.passed
    return sorted(found.values(), key=lambda check: not check.failed)


def notable_workers(workers: Sequence[WorkerFigures]) -> list[WorkerFigures]:
    """The workers to show of a large fleet: the lost, the slow and the busiest."""
    slow = distant({x.id: x.round_trip_ms for x in workers if x.round_trip_ms is not None})

    def load(worker: WorkerFigures) -> tuple[bool, float]:
        notable = worker.lost or worker.id in slow or bool(worker.holding_back_share)
        return notable, worker.cpu_share + worker.lag_share + worker.lease_wait_share

    shown = sorted(workers, key=load, reverse=True)[:WORKERS_SHOWN]
    return sorted(shown, key=lambda worker: (len(worker.id), worker.id))


def transaction_medians(pairs: Sequence[Pair]) -> dict[str, list[Medians]]:
    """For each transaction that ran on both sides of some valid pair, A's medians and then B's."""
    valid = [
        [x.transactions for x in pair.windows] for pair in pairs if pair.ratio and pair.windows
    ]
    medians = {}
    for name in (each for each in valid[0][0] if each in set(TransactionType)):
        if ran := [(a[name], b[name]) for a, b in valid if a[name].count and b[name].count]:
            medians[name] = [_medians([a for a, _ in ran]), _medians([b for _, b in ran])]
    return medians


def _medians(trials: Sequence[TransactionFigures]) -> Medians:
    return Medians(
        median(each.latency_ms.p50 or 0 for each in trials),
        median(each.latency_ms.p99 or 0 for each in trials),
        median(each.retries for each in trials),
    )


def condition_rows(pairs: Sequence[Pair]) -> ConditionRows:
    likeness = likeness_of_pairs(pairs)
    rows = ConditionRows([], [], likeness.unknown)
    for each in likeness.differences:
        a, b = (" or ".join(side) for side in shown_values(each))
        is_one_sided = each.topic == "variables" and [None] in (each.a, each.b)
        (rows.one_sided if is_one_sided else rows.differing).append((each.name, a, b))
    return rows


class ShownLatency(NamedTuple):
    """The one percentile that stands for a window's latency."""

    percentile: Literal["p90", "p99"] = "p99"
    transaction: str = ALL
    limit_ms: float | None = None

    @property
    def name(self) -> str:
        of_type = "" if self.transaction == ALL else f"{transaction_name(self.transaction)} "
        return of_type + self.percentile

    @property
    def phrase(self) -> str:
        kind = "all transactions" if self.transaction == ALL else transaction_name(self.transaction)
        return f"{self.percentile} of {kind}"

    def of(self, window: WindowResult) -> float | None:
        latency = latencies_of(window).get(self.transaction)
        return getattr(latency, self.percentile) if latency else None


def shown_latency(windows: Sequence[WindowResult], limits: Sequence[LatencyLimit]) -> ShownLatency:
    """That of the limit which was nearest or furthest passed, or else the p99 of all."""

    def share_of_limit(shown: ShownLatency) -> float:
        return max((shown.of(x) or 0 for x in windows), default=0) / (shown.limit_ms or 1)

    limited = (ShownLatency(x.percentile, x.transaction, x.ms) for x in limits)
    return max(limited, key=share_of_limit, default=ShownLatency())


class StepRow(NamedTuple):
    step: WindowResult
    load: float  # Its sessions, or its rate in a search by rate.
    note: str  # Why it can't be the ceiling, or what to beware of.


def load_of(step: WindowResult, search: SearchLimits) -> float:
    return step.open_loop.rate if search.by == "rate" and step.open_loop else step.concurrency


def step_rows(result: CeilingRun | RampRun) -> list[StepRow]:
    """A ceiling's rows go by load, and a ramp's in the order run."""
    search = result.search
    aside = result.ceiling.set_aside if isinstance(result, CeilingRun) else []
    shown = shown_latency(result.steps, search.latency_limits)
    rows = [
        StepRow(x, load_of(x, search), _note(Point.of(x), search, shown, x.window in aside))
        for x in result.steps
    ]
    return sorted(rows, key=lambda row: row.load) if isinstance(result, CeilingRun) else rows


def _note(point: Point, search: SearchLimits, shown: ShownLatency, is_set_aside: bool) -> str:
    if point.flaw:
        return "not valid"
    passed = {
        ShownLatency(limit.percentile, limit.transaction, limit.ms): ms
        for limit, ms in breaches(point.latencies, search.latency_limits)
    }
    # A figure that the row does not show is given with its limit.
    told = [f"{x.name} of {figure(ms)} ms past {x.limit_ms:g} ms" for x, ms in passed.items()]
    told = [f"{shown.name} past {shown.limit_ms:g} ms"] if shown in passed else told[:1]
    notes = {
        **dict.fromkeys(told, True),
        "rate not met": search.by == "rate" and not point.paced,
        "not borne out": is_set_aside,
        "limited by the driver": point.saturated,
    }
    return ", ".join(note for note, applies in notes.items() if applies)
