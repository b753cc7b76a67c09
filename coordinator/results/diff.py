"""`diff`: two groups of finished runs, compared without pairs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from attrs import evolve, frozen

from coordinator.analysis.comparison import judge_unpaired
from coordinator.analysis.departures import distinct_departures
from coordinator.analysis.points import flaw_of
from coordinator.attempt.console import Console
from coordinator.evidence.experiments import UnpairedComparison
from coordinator.evidence.files import sha256_of
from coordinator.evidence.findings import Finding, Judged, failure, note, warning, with_findings
from coordinator.evidence.receipt import RUN_RECEIPT
from coordinator.evidence.run import RunStart
from coordinator.evidence.window import WindowResult
from coordinator.report.formats import figure, setting
from coordinator.results.rows import Row, rows_of
from coordinator.results.stored_runs import StoredRun, read_run
from coordinator.scenario.model import SIDE_LETTERS, SideNames
from shared.base.errors import Refusal
from shared.base.phrases import some
from shared.base.units import format_size


@frozen
class Sample:
    run: StoredRun
    start: RunStart
    window: WindowResult

    @property
    def searched_rate(self) -> bool:
        return bool(self.run.scenario and self.run.scenario.pressure.searches_rate)


@frozen
class Difference:
    """Of the sides' geometric means."""

    figure: str
    a: float
    b: float
    ratio: float


@frozen(kw_only=True)
class Diff(Judged):
    comparison: UnpairedComparison
    differences: list[Difference]
    a: list[Row]
    b: list[Row]


_CONDITIONS: dict[str, Callable[[Sample], str]] = {
    "size": lambda x: format_size(x.start.world.size),
    "seed": lambda x: str(x.start.world.seed),
    "mix": lambda x: f"({setting(dict(sorted(x.window.deck.items())))})",
    "profile": lambda x: _profile(x.window),
    "mode": lambda x: x.start.mode,
    "sessions": lambda x: (
        str(x.window.concurrency) if x.start.mode == "fixed" or x.searched_rate else "searched"
    ),
    "rate": lambda x: "searched" if x.searched_rate else _pace(x.window),
    "duration": lambda x: f"{x.window.throughput.elapsed_seconds:g} s",
}


def diff(a_folders: Sequence[Path], b_folders: Sequence[Path], most_slower: float | None) -> Diff:
    samples = _samples([*a_folders, *b_folders])
    a, b = samples[: len(a_folders)], samples[len(a_folders) :]
    comparison = judge_unpaired([x.window for x in a], [x.window for x in b], _names(a, b))
    result = Diff(
        comparison=comparison,
        differences=list(_differences(a, b)),
        a=list(map(_row, a)),
        b=list(map(_row, b)),
    )
    unpaired = note(
        "not_paired",
        "The runs were not paired, so anything else that changed between them counts as a "
        "difference too.",
    )
    return with_findings(result, [unpaired, *_cautions(a, b), *_gate(comparison, most_slower)])


def show_diff(console: Console, result: Diff) -> None:
    comparison = result.comparison
    console.table(
        ("", comparison.a_name, comparison.b_name, "change"),
        [
            ("runs", str(comparison.a_runs), str(comparison.b_runs), ""),
            *(
                (x.figure, figure(x.a), figure(x.b), f"{x.ratio - 1:+,.1%}")
                for x in result.differences
            ),
        ],
    )
    console.say(comparison.summary.removeprefix(f"{comparison.verdict}. "), "bold")
    for each in result.findings:
        if each.severity == "note":
            console.say(each.text)


def _samples(folders: Sequence[Path]) -> list[Sample]:
    samples: dict[str, Sample] = {}
    problems = []
    for folder in folders:
        try:
            sample = _sample(read_run(folder))
        except Refusal as refusal:
            problems += refusal.problems
            continue
        first = samples.setdefault(sha256_of(folder / RUN_RECEIPT), sample)
        if first is not sample:
            problems.append(f"{folder} is the same run as {first.run.folder}. Name each run once.")
    if problems:
        raise Refusal(*problems)
    return list(samples.values())


def _sample(run: StoredRun) -> Sample:
    receipt, window = run.receipt, run.headline
    if not (receipt.header.claims_pass or receipt.is_only_too_slow):
        raise Refusal(f"{run.folder} is no valid result. {run.main_finding} Leave it out.")
    if receipt.mode == "manual" or not (receipt.start and window and window.qps and window.p99_ms):
        raise Refusal(
            f"{run.folder} is a {receipt.mode} run with no one rate to compare. "
            "Name fixed runs or ceiling searches."
        )
    return Sample(run, receipt.start, window)


def _names(a: Sequence[Sample], b: Sequence[Sample]) -> SideNames:
    """The labels, or else the scenarios' names, if they tell the sides apart."""
    for of_a, of_b in (
        [{x.run.label for x in side} for side in (a, b)],
        [{x.run.receipt.header.name for x in side} for side in (a, b)],
    ):
        if len(of_a) == len(of_b) == 1 and of_a != of_b and "" not in of_a | of_b:
            return SideNames(*of_a, *of_b)
    return SIDE_LETTERS


def _row(sample: Sample) -> Row:
    return next(row for row in rows_of(sample.run) if row.window == sample.window.window)


def _figures(window: WindowResult) -> dict[str, float | None]:
    speed, latency = window.throughput, window.all_transactions.latency_ms
    return {
        "statements/s": speed.statement_qps,
        "transactions/s": speed.transactions_per_second,
        "Trade-Results/s": speed.trade_results_per_second,
        "p50 ms": latency.p50,
        "p90 ms": latency.p90,
        "p99 ms": latency.p99,
    }


def _differences(a: Sequence[Sample], b: Sequence[Sample]) -> Iterator[Difference]:
    for name in _figures(a[0].window):
        sides = [[_figures(x.window)[name] or 0 for x in side] for side in (a, b)]
        if all(map(all, sides)):
            of_a, of_b = map(geometric_mean, sides)
            yield Difference(name, of_a, of_b, of_b / of_a)


def _pace(window: WindowResult) -> str:
    return f"{window.open_loop.rate:g}" if window.open_loop else "closed loop"


def _profile(window: WindowResult) -> str:
    profile = window.workload_profile
    shape = {"hot set": profile.hot_set_size} if profile.hot_set_size else {}
    return profile.name + f" ({setting(shape | profile.skew)})" * bool(shape or profile.skew)


def _cautions(a: Sequence[Sample], b: Sequence[Sample]) -> Iterator[Finding]:
    for name, value_of in _CONDITIONS.items():
        of_a, of_b = (list(dict.fromkeys(map(value_of, side))) for side in (a, b))
        if len({*of_a, *of_b}) > 1:
            text = f"The runs differ in {name}: A has {some(of_a)}, and B has {some(of_b)}."
            yield warning(f"other_{name}", text)
    for name, side in zip(SIDE_LETTERS, (a, b), strict=True):
        if departures := " ".join(distinct_departures(each.window for each in side)):
            yield note("not_standard", f"{name} is not the standard workload. {departures}")
    both = [*a, *b]
    if any(x.window.open_loop and not x.searched_rate for x in both):
        text = "In an open loop, throughput follows pressure.rate. Go by the latencies."
        yield warning("open_loop", text)
    if limited := [str(x.run.folder) for x in both if x.window.driver.saturated]:
        yield warning("driver_saturated", f"The driver limited {some(limited)}.")
    for each in both:
        if flaw := flaw_of(evolve(each.window, failures=[])):
            yield warning("disturbed", f"{each.run.folder} was disturbed. {flaw}")


def _gate(comparison: UnpairedComparison, most_slower: float | None) -> Iterator[Finding]:
    """With too few runs to tell it from noise, the plain difference decides."""
    loss = 1 - (comparison.median_ratio or 1)
    if most_slower is None or round(loss, 9) <= most_slower:
        return
    text = (
        f"{comparison.b_name}'s throughput is {loss:.1%} below {comparison.a_name}'s, and "
        f"--fail-if-slower allows {most_slower * 100:g}%."
    )
    if comparison.outcome == "no_difference":
        yield warning("maybe_slower", f"{text} The runs vary too much to prove it. Add more runs.")
    else:
        yield failure("slower", text)
