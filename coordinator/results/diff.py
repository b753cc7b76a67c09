"""`diff`: two groups of finished runs, compared without pairs."""

from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from statistics import geometric_mean

from attrs import evolve, frozen

from coordinator.analysis.comparison.conditions import conditions_of
from coordinator.analysis.comparison.families import family_notes
from coordinator.analysis.comparison.likeness import Measured, likeness_of
from coordinator.analysis.comparison.likeness_findings import OPEN_LOOP_WARNING, likeness_findings
from coordinator.analysis.comparison.outcome import judge_unpaired
from coordinator.analysis.search.points import flaw_of
from coordinator.analysis.verdict.departures import distinct_departures
from coordinator.attempt.console import Console
from coordinator.attempt.folder import Attempt
from coordinator.evidence.conditions import DifferingCondition
from coordinator.evidence.experiments import UnpairedComparison
from coordinator.evidence.files import sha256_of
from coordinator.evidence.findings import Finding, Judged, failure, note, warning
from coordinator.evidence.receipt import RUN_RECEIPT
from coordinator.evidence.window import WindowResult
from coordinator.report.formats import figure
from coordinator.report.headline import finding_of
from coordinator.report.queries import per_hour
from coordinator.results.rows import Row, rows_of
from coordinator.results.stored_runs import StoredRun, read_checked_run
from coordinator.scenario.model import SIDE_LETTERS, SideNames
from shared.base.errors import Refusal
from shared.base.finding_codes import Code
from shared.base.phrases import counted, some

# A run's warnings that bear on its rate, though it stands.
_REPEATED = (Code.BUSY_MACHINE, Code.NOT_STEADY, Code.NOT_DURABLE)


@frozen
class Sample:
    run: StoredRun
    window: WindowResult

    @property
    def searched_rate(self) -> bool:
        return bool(self.run.scenario and self.run.scenario.pressure.searches_rate)

    @property
    def findings(self) -> list[Finding]:
        """Other programs may have set a ceiling by slowing any of its steps."""
        steps = (each.result for each in self.run.receipt.windows)
        busy = (x for step in steps for x in step.findings if x.code == Code.BUSY_MACHINE)
        return [*self.window.findings, *busy]


@frozen
class Difference:
    """One figure's geometric mean on each side, and their ratio."""

    figure: str
    a: float
    b: float
    ratio: float


@frozen(kw_only=True)
class Diff(Judged):
    comparison: UnpairedComparison
    differences: list[Difference]
    differing_conditions: list[DifferingCondition]
    a: list[Row]
    b: list[Row]


def diff(
    a_folders: Sequence[Path],
    b_folders: Sequence[Path],
    most_slower: float | None,
    most_p99_rise: float | None,
) -> Diff:
    samples = _samples([*a_folders, *b_folders])
    a, b = samples[: len(a_folders)], samples[len(a_folders) :]
    names, likeness = _names(a, b), likeness_of([*map(_measured, a)], [*map(_measured, b)])
    windows = [x.window for x in a], [x.window for x in b]
    comparison = judge_unpaired(*windows, names)
    result = Diff(
        comparison=comparison,
        differences=list(_differences(a, b)),
        differing_conditions=likeness.differences,
        a=list(map(_row, a)),
        b=list(map(_row, b)),
    )
    unpaired = note(
        Code.NOT_PAIRED,
        "The runs were not paired, so anything else that changed between them counts as a "
        "difference too.",
    )
    found = [*likeness_findings(likeness, names), *family_notes(*windows, names), unpaired]
    found += [*_cautions(a, b), *warnings_of_runs(names.a, a), *warnings_of_runs(names.b, b)]
    found += [*gate(comparison, most_slower), *p99_gate(comparison, most_p99_rise)]
    return evolve(result, findings=found)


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
    console.say(finding_of(comparison), "bold")
    for each in result.findings:
        if each.severity == "note":
            console.say(each.text)


def _samples(folders: Sequence[Path]) -> list[Sample]:
    samples: dict[str, Sample] = {}
    problems = []
    for folder in folders:
        try:
            sample = _sample(read_checked_run(folder))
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
    if run.objection:
        raise Refusal(f"The guard rejects {run.folder}. {run.objection} Leave it out.")
    if not receipt.stands:
        raise Refusal(f"{run.folder} is no valid result. {run.main_finding} Leave it out.")
    if receipt.mode == "manual" or not (receipt.start and window and window.qps and window.p99_ms):
        raise Refusal(
            f"{run.folder} is a {receipt.mode} run with no one rate to compare. "
            "Name fixed runs or ceiling searches."
        )
    return Sample(run, window)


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
    found = {
        "statements/s": speed.statement_qps,
        "transactions/s": speed.transactions_per_second,
        "Trade-Results/s": speed.trade_results_per_second,
        "p50 ms": latency.p50,
        "p90 ms": latency.p90,
        "p99 ms": latency.p99,
    }
    for name in window.queries:
        found[f"{name} an hour"] = per_hour(window, name)
        found[f"{name} p50 ms"] = window.transactions[name].latency_ms.p50
    return found


def _differences(a: Sequence[Sample], b: Sequence[Sample]) -> Iterator[Difference]:
    for name in _figures(a[0].window):
        sides = [[_figures(x.window).get(name) or 0 for x in side] for side in (a, b)]
        if all(map(all, sides)):
            of_a, of_b = map(geometric_mean, sides)
            yield Difference(name, of_a, of_b, of_b / of_a)


def _measured(sample: Sample) -> Measured:
    """A run of an earlier release has no record, but its attempt's files hold some of one."""
    scenario = sample.run.scenario
    if sample.window.conditions or not scenario:
        return Measured(sample.window)
    load = Attempt.open(sample.run.folder.resolve().parent.parent).load()
    return Measured(sample.window, conditions_of(scenario, None, load, variables={}))


def _cautions(a: Sequence[Sample], b: Sequence[Sample]) -> Iterator[Finding]:
    for name, side in zip(SIDE_LETTERS, (a, b), strict=True):
        if departures := " ".join(distinct_departures(each.window for each in side)):
            yield note(Code.NOT_STANDARD, f"{name} is not the standard workload. {departures}")
    both = [*a, *b]
    if any(x.window.open_loop and not x.searched_rate for x in both):
        yield OPEN_LOOP_WARNING
    if limited := [str(x.run.folder) for x in both if x.window.driver.saturated]:
        yield warning(Code.DRIVER_SATURATED, f"The driver limited {some(limited)}.")
    for each in both:
        if flaw := flaw_of(evolve(each.window, findings=[])):
            yield warning(Code.DISTURBED, f"{each.run.folder} was disturbed. {flaw}")


def warnings_of_runs(name: str, side: Sequence[Sample]) -> Iterator[Finding]:
    for code in _REPEATED:
        firsts = ((x, next((y for y in x.findings if y.code == code), None)) for x in side)
        found = [(sample.run.folder, first.text) for sample, first in firsts if first]
        for folder, text in found[:1]:
            more = f" and {counted(len(found) - 1, 'other run')}" if found[1:] else ""
            yield warning(code, f"{name}, in {folder}{more}: {text}")


def gate(comparison: UnpairedComparison, most_slower: float | None) -> Iterator[Finding]:
    """The measured loss alone decides, so that noise never lets a slower B through."""
    loss = 1 - (comparison.median_ratio or 0)
    if most_slower is None or round(loss, 9) <= most_slower:
        return
    text = (
        f"{comparison.b_name}'s throughput is {loss:.1%} below {comparison.a_name}'s, and "
        f"--fail-if-slower allows {most_slower * 100:g}%."
    )
    least = 1 - comparison.interval[1] if comparison.interval else None
    yield failure(Code.SLOWER, text + _doubt(least, most_slower))


def p99_gate(comparison: UnpairedComparison, most_rise: float | None) -> Iterator[Finding]:
    rise = (comparison.p99_median_ratio or inf) - 1
    if most_rise is None or round(rise, 9) <= most_rise:
        return
    text = (
        f"{comparison.b_name}'s p99 is {rise:,.1%} above {comparison.a_name}'s, and "
        f"--fail-if-p99-worse allows {most_rise * 100:g}%."
    )
    least = comparison.p99_interval[0] - 1 if comparison.p99_interval else None
    yield failure(Code.P99_WORSE, text + _doubt(least, most_rise))


def _doubt(least: float | None, limit: float) -> str:
    """`least` is the smallest change within the interval, if there is one."""
    if least is not None and least > limit:
        return ""
    why = "are too few" if least is None else "vary too much"
    return f" The runs {why} to prove it. More runs or a wider limit would help."
