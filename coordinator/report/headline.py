"""A result's answer in a few words and a sentence, wherever a result is shown."""

from collections.abc import Sequence
from typing import Literal

from attrs import Factory, frozen

from coordinator.analysis.comparison.outcome import obstacles_of, only_latency_differs
from coordinator.analysis.verdict.busy_machine import busy_machine
from coordinator.analysis.verdict.failures import durability_sentence
from coordinator.analysis.verdict.gaps import stall_phrase
from coordinator.evidence.experiments import (
    CeilingRun,
    CompareRun,
    Comparison,
    ComparisonVerdict,
    Pair,
    RampRun,
    ServerComparison,
    Sweep,
    SweepRun,
)
from coordinator.evidence.receipt import Status
from coordinator.evidence.run import RunReceipt
from coordinator.evidence.window import Outage, WindowResult
from coordinator.report.sweeps import asks_of_analytics, asks_of_scaling
from shared.base.phrases import counted, format_duration

Tone = Literal["pass", "undecided", "fail", "interrupted"]
_ENDINGS = {"fail": "Failed", "interrupted": "Interrupted"}


@frozen
class Headline:
    tone: Tone
    verdict: str  # Such as "Passed" or "B is faster".
    qualifier: str = ""  # Such as ", with a stall of 15 s". The verdict is never shown without it.
    sentence: str = ""
    reasons: list[str] = Factory(list)

    @property
    def title(self) -> str:
        return self.verdict + self.qualifier


def headline_of(receipt: RunReceipt) -> Headline:
    header, result = receipt.header, receipt.result
    windows = [each.result for each in receipt.windows]
    troubles = _troubles(windows)
    if isinstance(result, CompareRun):
        return _of_pairs(header.status, header.failures, result.comparison, result.pairs, troubles)
    if isinstance(result, SweepRun):
        return _of_sweep(header.status, header.failures, result, troubles)
    if header.status != "pass":
        sentence = "No second was measured, so this run has no figures."
        if receipt.is_only_too_slow:
            sentence = "The measurement is sound, but it missed a limit of its scenario."
        elif any(each.measured for each in windows):
            sentence = "This run is not a valid result. Its figures are shown for diagnosis only."
        return Headline(header.status, _ENDINGS[header.status], troubles, sentence, header.failures)
    if isinstance(result, CeilingRun):
        sentence = result.ceiling.summary.removeprefix("No ceiling was observed. ")
        if result.ceiling.observed:
            return Headline("pass", "Ceiling observed", troubles, sentence)
        return Headline("undecided", "No ceiling observed", troubles, sentence)
    if isinstance(result, RampRun):
        evolving = ", on an evolving world" * any(x.declared_mix.writes for x in windows)
        return Headline("pass", "Passed", evolving + troubles, result.ramp.summary)
    assert result, "a run that passed has its result"
    early = ", finished early" * result.partial
    return Headline("pass", "Passed", early + troubles, _after_outages(result))


def headline_of_servers(result: ServerComparison) -> Headline:
    windows = [x.window for pair in result.pairs for _, x in pair.trials() if x.window]
    comparison, troubles = result.comparison, _troubles(windows)
    return _of_pairs(result.status, result.failures, comparison, result.pairs, troubles)


def decides_adoption(comparison: Comparison, pairs: Sequence[Pair]) -> bool:
    """Whether GO or NO-GO answers a question that was asked, with all the pairs that it takes."""
    finished = sum(bool(pair.a and pair.b) for pair in pairs)
    return comparison.min_gain > 0 and finished == comparison.planned_pairs


def finding_of(comparison: ComparisonVerdict) -> str:
    """Its summary, without GO or NO-GO."""
    return comparison.summary.removeprefix(f"{comparison.verdict}. ")


def comparison_sentence(comparison: Comparison, pairs: Sequence[Pair]) -> str:
    return comparison.summary if decides_adoption(comparison, pairs) else finding_of(comparison)


def comparison_reasons(comparison: Comparison, pairs: Sequence[Pair]) -> list[str]:
    if decides_adoption(comparison, pairs):
        return comparison.reasons
    return [*obstacles_of(pairs, comparison.planned_pairs), *comparison.past_limits]


def _of_pairs(
    status: Status, failures: list[str], comparison: Comparison, pairs: list[Pair], troubles: str
) -> Headline:
    if status != "pass":
        sentence = (
            f"It has {counted(comparison.valid_pairs, 'valid pair')} of {comparison.planned_pairs}"
            f"{': too few to say which side is faster' * (comparison.outcome == 'too_few')}. "
            "The figures are shown for diagnosis only."
        )
        return Headline(status, _ENDINGS[status], troubles, sentence, failures)
    tone, verdict = _who_is_faster(comparison)
    if decides_adoption(comparison, pairs):
        tone = "pass" if comparison.verdict == "GO" else "undecided"
        verdict = comparison.verdict + f" for {comparison.b_name}" * (comparison.b_name != "B")
        verdict += ": only the latency differs" * only_latency_differs(comparison)
    elif comparison.past_limits:
        tone, troubles = "undecided", f", but {comparison.b_name} missed a latency limit{troubles}"
    reasons = comparison_reasons(comparison, pairs)
    return Headline(tone, verdict, troubles, finding_of(comparison), reasons)


def _of_sweep(status: Status, failures: list[str], result: SweepRun, troubles: str) -> Headline:
    sweep, confirmation = result.sweep, result.sweep.confirmation
    if status != "pass":
        sentence = f"{sweep.summary} This is not a valid result, and is shown for diagnosis only."
        return Headline(status, _ENDINGS[status], troubles, sentence, failures)
    (tone, verdict), best = _which_is_best(sweep), sweep.best_cell
    if confirmation and confirmation.past_limits:
        tone, troubles = "undecided", f", past a latency limit{troubles}"
    if best and best.durable is False:
        troubles = f", without durable commits{troubles}"
    reasons = comparison_reasons(confirmation, result.pairs) if confirmation else []
    return Headline(tone, verdict, troubles, sweep.summary, reasons)


def _which_is_best(sweep: Sweep) -> tuple[Tone, str]:
    if sweep.best is None:
        return "undecided", "No cell qualifies"
    if sweep.gain is not None:
        return "pass", f"A gain of {sweep.gain:,.1%} is confirmed"
    if asks_of_scaling(sweep) or asks_of_analytics(sweep):  # It is not run to find a winner.
        return "pass", "Measured"
    if sweep.best == sweep.baseline:
        return "pass", "No cell beat the baseline"
    return "undecided", "No gain is confirmed"


def _who_is_faster(comparison: Comparison) -> tuple[Tone, str]:
    """By the interval, since the first release stored no outcome."""
    if not comparison.interval:
        return "undecided", "Too few valid pairs"
    low, high = comparison.interval
    if low > 1 or high < 1:
        return "pass", f"{comparison.b_name if low > 1 else comparison.a_name} is faster"
    if only_latency_differs(comparison):
        return "pass", "Only the latency differs"
    return "undecided", "No difference is proved"


def _troubles(windows: Sequence[WindowResult]) -> str:
    stalls = [stall for window in windows for stall in window.stalls]
    outages = [outage for window in windows for outage in window.outages]
    found = [stall_phrase(stalls)] if stalls else []
    found += [_outage_phrase(outages)] if outages else []
    is_busy = any(x for window in windows for x in busy_machine(window))
    return (f", with {' and '.join(found)}" if found else "") + ", on a busy machine" * is_busy


def _outage_phrase(outages: Sequence[Outage]) -> str:
    if len(outages) > 1:
        return counted(len(outages), "outage")
    seconds = outages[0].recovery_seconds
    return "an outage " + ("to the end" if seconds is None else f"of {format_duration(seconds)}")


def _after_outages(window: WindowResult) -> str:
    """What a failover is run to find out."""
    if not window.outages:
        return ""
    moves = dict.fromkeys(
        f"The work moved from {x.endpoint} to {x.moved_to}." for x in window.outages if x.moved_to
    )
    lost = [f"{durability_sentence(window.durability)}."] if window.durability else []
    return " ".join([*moves, *lost])
