"""What each mode makes of its windows, and `tipoc-compare` of its runs."""

from collections.abc import Sequence
from typing import Literal

from attrs import Factory, frozen

from coordinator.evidence.conditions import DifferingCondition
from coordinator.evidence.findings import Judged
from coordinator.evidence.receipt import Status
from coordinator.evidence.sweeps import SweepAxis, SweepCell
from coordinator.evidence.values import Amount, Count, Sha256, WorldSummary
from coordinator.evidence.window import CommandResult, WindowResult
from coordinator.scenario.model import Search
from coordinator.scenario.row_keys import ALL

COMPARISON = "comparison.json"  # A ServerComparison. The evidence is in the runs that it names.


@frozen
class LatencyLimit:
    percentile: Literal["p90", "p99"]
    transaction: str  # A type, or "all".
    ms: Amount

    @property
    def key(self) -> str:
        return f"max_{self.percentile}"

    @property
    def subject(self) -> str:
        of_type = "" if self.transaction == ALL else f" of {self.transaction}"
        return f"the {self.percentile}{of_type}"


@frozen
class SearchLimits:
    steps: tuple[Count, ...] = ()
    max_p99_ms: Amount | None = None  # Of all transactions.
    max_concurrency: Count = 4096
    most_sessions: Count = 4096  # No more than max_concurrency.
    sessions_problem: str | None = None  # What stands in the way of one more, if not that key.
    latency_limits: tuple[LatencyLimit, ...] = ()
    by: Search = "sessions"
    first_rate: Amount | None = None  # Of a search by rate.


@frozen(kw_only=True)
class Ceiling:
    observed: bool  # Only then may it be quoted as a ceiling.
    concurrency: Count | None
    statement_qps: Amount | None
    p99_ms: Amount | None
    knee_concurrency: Count | None
    limited_by: str
    summary: str
    rate: Amount | None  # Tokens a second, in a search by rate.
    step: Count | None  # Whose figures these are.
    confirmed: bool  # The steps that decide it were repeated.
    set_aside: list[Count]  # Better steps, which their repeats did not bear out.
    cost_per_million_transactions: Amount | None = None  # Of that step, if it has a price.


@frozen
class Ramp:
    stopped_by: str
    summary: str


@frozen
class CeilingRun:
    search: SearchLimits
    steps: list[WindowResult]
    ceiling: Ceiling

    @property
    def best_step(self) -> WindowResult | None:
        step, sessions = self.ceiling.step, self.ceiling.concurrency
        found = (x for x in self.steps if (x.window == step if step else x.concurrency == sessions))
        return next(found, None)


@frozen
class RampRun:
    search: SearchLimits
    steps: list[WindowResult]
    ramp: Ramp
    evolved: bool = True


@frozen(kw_only=True)
class SkippedTrial(Judged):
    """Its before command failed, or in a sweep its window could not open."""

    concurrency: Count
    restored: bool
    before: CommandResult | None


class Trial:
    """One window of a side or a cell. It is stored as its outcome alone, which has no tag."""

    def __init__(self, outcome: WindowResult | SkippedTrial) -> None:
        self.outcome = outcome
        self.window = outcome if isinstance(outcome, WindowResult) else None


@frozen
class Pair:
    number: Count
    order: Literal["AB", "BA"]
    a: Trial | None = None  # None if it was never run.
    b: Trial | None = None
    ratio: Amount | None = None  # B over A, if both trials are valid.
    p99_ratio: Amount | None = None

    @property
    def windows(self) -> tuple[WindowResult, WindowResult] | None:
        """A's window and B's, or None unless both trials have one."""
        a, b = self.a and self.a.window, self.b and self.b.window
        return (a, b) if a and b else None

    def trials(self) -> list[tuple[str, Trial]]:
        """The trials that were run, in the order of running, each with its side's letter."""
        sides = {"A": self.a, "B": self.b}
        return [(side, trial) for side in self.order if (trial := sides[side])]


def windows_by_side(pairs: Sequence[Pair]) -> tuple[list[WindowResult], list[WindowResult]]:
    a = [pair.a.window for pair in pairs if pair.a and pair.a.window]
    return a, [pair.b.window for pair in pairs if pair.b and pair.b.window]


ComparisonOutcome = Literal["a_faster", "b_faster", "no_difference", "too_few"]


@frozen(kw_only=True)
class ComparisonVerdict:
    """Ratios are B over A. The verdict is B's."""

    outcome: ComparisonOutcome | None
    a_name: str
    b_name: str
    median_ratio: Amount | None
    interval: list[Amount] | None
    p99_median_ratio: Amount | None
    p99_interval: list[Amount] | None
    verdict: Literal["GO", "NO-GO"]
    reasons: list[str]
    summary: str
    min_gain: Amount
    max_p99_ratio: Amount
    confidence: Amount
    price_median_ratio: Amount | None = None  # Of `cost_per_million_transactions`.
    price_interval: list[Amount] | None = None
    price_reason: str | None = None  # Why there is no such ratio, although a side has a price.


@frozen(kw_only=True)
class Comparison(ComparisonVerdict):
    paired: bool = True
    planned_pairs: Count
    valid_pairs: Count
    resamples: Count
    seed: int
    past_limits: list[str] = Factory(list)  # How B missed a latency limit. They are reasons too.


@frozen(kw_only=True)
class UnpairedComparison(ComparisonVerdict):
    """Its medians are geometric means, which estimate them where noise is a factor."""

    paired: bool = False
    a_runs: Count
    b_runs: Count


@frozen
class CompareRun:
    variants: dict[str, dict[str, object]]  # What each side overrides, by dotted key.
    pairs: list[Pair]
    comparison: Comparison


@frozen
class Round:
    number: Count
    order: list[Count]  # Indexes of the sweep's cells.
    trials: list[Trial]  # In that order, as far as they were run.

    def by_cell(self) -> list[tuple[int, Trial]]:
        return list(zip(self.order, self.trials, strict=False))


@frozen(kw_only=True)
class Sweep:
    axes: list[SweepAxis]
    cells: list[SweepCell]  # The last axis changes fastest. Indexes count from 0.
    best: Count | None  # The fastest cell within the latency limits.
    near_best: list[Count]  # The cells that the rounds cannot tell from it.
    baseline: Count  # The first cell, or on a second axis of sessions the first with the best's.
    confirmation: Comparison | None  # The baseline is A, and the best is B.
    finished: bool
    summary: str

    @property
    def best_cell(self) -> SweepCell | None:
        return next((cell for at, cell in enumerate(self.cells) if at == self.best), None)

    @property
    def gain(self) -> float | None:
        """The only one that may be quoted."""
        found = self.confirmation
        is_proved = found and found.outcome == "b_faster"
        return found.median_ratio - 1 if found and is_proved and found.median_ratio else None


@frozen
class SweepRun:
    rounds: list[Round]
    pairs: list[Pair]  # Of the confirmation.
    sweep: Sweep

    def windows_of(self, cell: int) -> list[WindowResult]:
        """Those of the rounds."""
        trials = (trial for each in self.rounds for at, trial in each.by_cell() if at == cell)
        return [trial.window for trial in trials if trial.window]


RunResult = WindowResult | CeilingRun | RampRun | CompareRun | SweepRun


def comparison_of(result: RunResult | None) -> tuple[list[Pair], Comparison] | None:
    """That of the compare mode, or a sweep's confirmation once it has begun."""
    if isinstance(result, SweepRun) and result.pairs and result.sweep.confirmation:
        return result.pairs, result.sweep.confirmation
    return (result.pairs, result.comparison) if isinstance(result, CompareRun) else None


@frozen
class LabelledWindow:
    label: str  # Such as "step 2" or "pair 3 B". A fixed run's only window has none.
    result: WindowResult

    @property
    def prefix(self) -> str:
        return f"In {self.label}: " if self.label else ""


def windows_of(result: RunResult | None) -> list[LabelledWindow]:
    """A result's windows, in the order in which they ran."""
    match result:
        case None:
            return []
        case WindowResult():
            return [LabelledWindow("", result)]
        case CeilingRun() | RampRun():
            return [LabelledWindow(f"step {n}", step) for n, step in enumerate(result.steps, 1)]
        case CompareRun():
            return _windows_of_pairs(result.pairs)
        case SweepRun():
            names = dict(enumerate(cell.name for cell in result.sweep.cells))
            of_rounds = [
                LabelledWindow(f"round {each.number} ({names.get(at)})", trial.window)
                for each in result.rounds
                for at, trial in each.by_cell()
                if trial.window
            ]
            return [*of_rounds, *_windows_of_pairs(result.pairs)]


def _windows_of_pairs(pairs: Sequence[Pair]) -> list[LabelledWindow]:
    return [
        LabelledWindow(f"pair {pair.number} {side}", trial.window)
        for pair in pairs
        for side, trial in pair.trials()
        if trial.window
    ]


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
    latency_limits: tuple[LatencyLimit, ...] = ()  # Of B's scenario. Beyond one, B is no GO.
