"""What each item asked, and what it found, in words for someone who has never run tipoc."""

from collections.abc import Iterator

from attrs import evolve, frozen

from coordinator.analysis.comparison.fairness import departures_of_sides
from coordinator.analysis.impact import impact_sentence
from coordinator.analysis.sweep.plan import ANALYTIC_SESSIONS, SESSIONS
from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.experiments import (
    CeilingRun,
    CompareRun,
    Comparison,
    RampRun,
    RunResult,
    SweepRun,
)
from coordinator.evidence.receipt import Status
from coordinator.evidence.window import WindowResult
from coordinator.guard.comparison import trials_of
from coordinator.guard.reading.root import NO_LOAD
from coordinator.report.cautions import Caution, cautions_of, cautions_of_servers
from coordinator.report.evidence import Evidence
from coordinator.report.figures import Tile, key_figures
from coordinator.report.formats import figure, plain, price_phrase, ratio
from coordinator.report.headline import Headline, headline_of, headline_of_servers
from coordinator.report.summary import departures_by_side
from coordinator.report.sweeps import (
    asks_of_analytics,
    asks_of_scaling,
    ends_of_curve,
    scaling_and_costs,
)
from coordinator.results.items import ChosenAttempt, ComparisonItem, Item, RunItem
from coordinator.results.stored_comparisons import of_both
from coordinator.scenario.model import CASE, Scenario
from shared.base.dialect import ServerKind
from shared.base.phrases import counted, format_duration

_TOLD_ALREADY = "Today's rules find a warning"  # A report's cautions follow today's rules.


@frozen(kw_only=True)
class Answer:
    question: str
    label: str
    status: Status
    started_at: str
    headline: Headline
    lead: Tile | None  # The one figure to remember, if any may be quoted.
    cautions: list[Caution]


def answer_of(item: Item) -> Answer:
    return _of_run(item) if isinstance(item, RunItem) else _of_servers(item)


def _of_run(item: RunItem) -> Answer:
    evidence, header = item.evidence, item.evidence.receipt.header
    headline = headline_of(evidence.receipt)
    if isinstance(result := evidence.receipt.result, CompareRun):
        headline = _said_once(headline, result.comparison)
    sentence = " ".join(filter(None, _sentences(evidence, headline.sentence)))
    if costs := _costs_of_analytics(evidence):
        headline, sentence = evolve(headline, tone="pass", verdict="Measured", reasons=[]), costs
    return Answer(
        question=_question(evidence),
        label=evidence.scenario.label if evidence.scenario else "",
        status=header.status,
        started_at=header.started_at,
        headline=evolve(headline, sentence=sentence),
        lead=_lead(evidence) if evidence.receipt.stands and not costs else None,
        cautions=[
            *_departures(departures_by_side(evidence)),
            *cautions_of(evidence),
            *_of_the_guard(item.attempt, [item.run]),
        ],
    )


def _of_servers(item: ComparisonItem) -> Answer:
    result = item.shown_result
    of_guard = (_of_the_guard(x, trials_of(result, letter)) for letter, x in item.attempts.items())
    return Answer(
        question=f"Which is faster, {result.a.name} or {result.b.name}?",
        label=of_both([result.a.label, result.b.label]),
        status=result.status,
        started_at=result.started_at,
        headline=_said_once(headline_of_servers(result), result.comparison),
        lead=_ratio(result.comparison) if result.status == "pass" else None,
        cautions=[
            *_departures(departures_of_sides(result)),
            *cautions_of_servers(result),
            *dict.fromkeys(caution for each in of_guard for caution in each),
        ],
    )


def _said_once(headline: Headline, comparison: Comparison) -> Headline:
    """The sentence follows the verdict on one line, under a question that names both sides."""
    again = f"{headline.verdict} between {comparison.a_name} and {comparison.b_name}. "
    return evolve(headline, sentence=headline.sentence.removeprefix(again))


def _question(evidence: Evidence) -> str:
    receipt, scenario = evidence.receipt, evidence.scenario
    if not (scenario and receipt.start):
        return "How does the server perform?"
    server = ServerKind.of(receipt.start.server.version).facts.product
    pressure, compare = scenario.pressure, scenario.compare
    match pressure.mode:
        case "ceiling":
            within = " within the latency limits" * bool(pressure.max_p90 or pressure.max_p99)
            return f"What is the most that {server} can do{within}?"
        case "ramp":
            return f"How does {server} respond as the load rises?"
        case "compare" if compare.min_gain:
            return f"On {server}, is {compare.names.b} worth adopting over {compare.names.a}?"
        case "compare":
            return f"Which is faster on {server}, {compare.names.a} or {compare.names.b}?"
        case "sweep":
            return _question_of_sweep(scenario, server)
    windows = [each.result for each in evidence.windows]
    if any(map(_fails_over, windows)):
        return f"What happens when {server} fails over?"
    if pressure.events:
        names = ", ".join(dict.fromkeys(f'"{each.name}"' for each in pressure.events))
        return f"How does {server} fare under load during {names}?"
    if any(len(each.stretches) > 1 for each in windows):
        return f"How does {server} respond as the load is changed by hand?"
    if not pressure.declared_mix.has_built_in:
        return f"How fast does {server} answer the queries?"
    if pressure.rate:
        return f"Does {server} keep up with {plain(pressure.rate)} requests a second?"
    return f"How fast is {server} with {counted(pressure.concurrency, 'session')}?"


def _question_of_sweep(scenario: Scenario, server: str) -> str:
    keys = [axis.key for axis in scenario.sweep.axes]
    if ANALYTIC_SESSIONS in keys:
        return f"What do trading and analytics cost each other on {server}?"
    if keys == [SESSIONS] or any("x" in case for case in scenario.sweep.cases):
        return f"How does {server} scale?"
    names = ("case" if key == CASE else key.rpartition(".")[2] for key in keys)
    return f"Which {' and '.join(names)} suit{'s' * (len(keys) == 1)} {server} best?"


def _costs_of_analytics(evidence: Evidence) -> str:
    """Such a sweep is not run to find its fastest cell."""
    result = evidence.receipt.result
    if not (evidence.receipt.stands and isinstance(result, SweepRun)):
        return ""
    return " ".join(scaling_and_costs(result.sweep)) if asks_of_analytics(result.sweep) else ""


def _fails_over(window: WindowResult) -> bool:
    return any(each.moved_to for each in window.outages)


def _sentences(evidence: Evidence, of_headline: str) -> Iterator[str]:
    result, stands = evidence.receipt.result, evidence.receipt.stands
    if stands and isinstance(result, WindowResult) and not _fails_over(result):
        yield from _of_window(result, evidence)
    if stands and isinstance(result, SweepRun) and asks_of_scaling(result.sweep):
        yield from (*ends_of_curve(result.sweep), *scaling_and_costs(result.sweep), of_headline)
        return
    yield of_headline
    if stands and (window := _quoted_window(result)) and (price := price_phrase(window)):
        yield f"The price is {price}."
    if stands and isinstance(result, RampRun):
        yield key_figures(evidence).sentence
    if stands and isinstance(result, SweepRun):
        yield from scaling_and_costs(result.sweep)


def _quoted_window(result: RunResult | None) -> WindowResult | None:
    """The one whose speed is the answer."""
    if isinstance(result, CeilingRun):
        return result.best_step if result.ceiling.observed else None
    if isinstance(result, WindowResult) and not (result.outages or result.stretches[1:]):
        return result
    return None


def _of_window(window: WindowResult, evidence: Evidence) -> Iterator[str]:
    speed, figures = window.throughput, key_figures(evidence)
    length, p99 = format_duration(speed.elapsed_seconds), figure(window.p99_ms)
    if not figures.tiles:
        yield figures.sentence
    elif not window.declared_mix.has_built_in:
        yield f"Over {length}: {'; '.join(f'{x.value} {x.name}' for x in figures.tiles)}."
    elif loop := window.open_loop:
        yield (
            f"It completed {loop.completed:,} of the {loop.offered:,} requests offered in "
            f"{length}, and 99% of all transactions took at most {p99}\N{NO-BREAK SPACE}ms."
        )
    else:
        yield (
            f"It ran {figure(speed.transactions_per_second)} transactions a second for {length}, "
            f"and 99% of them took at most {p99}\N{NO-BREAK SPACE}ms."
        )
    yield from (impact_sentence(each, speed.elapsed_seconds) for each in window.events)


def _lead(evidence: Evidence) -> Tile | None:
    result = evidence.receipt.result
    match result:
        case CompareRun():
            return _ratio(result.comparison)
        case SweepRun():
            gain = result.sweep.gain
            return None if gain is None else Tile(f"+{gain:,.1%}", "throughput over the baseline")
        case WindowResult() if _fails_over(result):
            seconds = None if result.outages[1:] else result.outages[0].recovery_seconds
            return None if seconds is None else Tile(format_duration(seconds), "of outage")
    return next(iter(key_figures(evidence).tiles), None)


def _ratio(comparison: Comparison) -> Tile | None:
    """One that chance could give is not one to remember."""
    if not (ends := comparison.interval) or ends[0] <= 1 <= ends[1]:
        return None
    of_sides = f"{comparison.b_name}'s throughput over {comparison.a_name}'s"
    return Tile(f"{ratio(comparison.median_ratio)}\N{MULTIPLICATION SIGN}", of_sides)


def _departures(by_side: dict[str, list[str]]) -> Iterator[Caution]:
    for whose, sentences in by_side.items():
        text = " ".join([f"{whose} is not the standard workload.", *sentences])
        yield Caution("Changed workload", text)


def _of_the_guard(attempt: ChosenAttempt, runs: list[str]) -> Iterator[Caution]:
    judged = (x for x in attempt.judgement.runs if x.run in runs and x.rules != RULES)
    notes = dict.fromkeys(note.text for each in judged for note in each.findings)
    if told := [text for text in notes if not text.startswith(_TOLD_ALREADY)]:
        yield Caution("Another release", " ".join(told))
    if attempt.judgement.attached:
        yield Caution("Attached", NO_LOAD)
