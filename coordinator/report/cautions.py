"""All that a reader must know before quoting a figure. It stands at the top of the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from coordinator.analysis.comparison.fairness import findings_of_pairs
from coordinator.analysis.verdict.rules import findings_of, world_findings
from coordinator.evidence.experiments import ServerComparison, SweepRun, windows_by_side
from coordinator.evidence.findings import Finding, note, texts_of
from coordinator.evidence.window import WindowResult
from coordinator.report.evidence import Evidence
from coordinator.report.formats import words
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from shared.base.phrases import some

MOST_WARNINGS = 8
MOST_OF_ONE_KIND = 3
_LONGEST_LIST = 80
# In the order shown. A warning of any other code comes between the faults and the conditions.
_FAULTS: dict[str, str] = {
    Code.PARTIAL: "Partial",
    Code.COORDINATOR_SLEPT: "Coordinator slept",
    Code.STALL: "Stall",
    Code.BUSY_MACHINE: "Busy machine",
    Code.NOT_STEADY: "Not steady",
    Code.NOT_DURABLE: "Not durable",
    Code.DRIVER_SATURATED: "Driver saturated",
    Code.RATE_NOT_MET: "Rate not met",
    Code.QUERY_RATE_NOT_MET: "Query rate not met",
    Code.QUERY_UNFINISHED: "Query unfinished",
    Code.OUTAGE: "Outage",
    Code.STALE_READS: "Stale reads",
    Code.NO_REPLY: "No reply",
    Code.WORKER_LOST: "Worker lost",
    Code.SLOW_WORKER: "Slow worker",
    Code.MARKET_BACKLOG: "Market behind",
    Code.OTHER_COPY: "Another copy",
    Code.SCHEMA_CHANGED: "Schema changed",
}
_CONDITIONS: dict[str, str] = {
    Code.TRIAL_WORLD: "Trial world",
    Code.EVOLVING_WORLD: "Evolving world",
    Code.EVOLVED_WORLD: "Evolved world",
    Code.RECOVERY: "Recovery",
    Code.TOTALS_NOT_COMPARED: "Totals not compared",
    Code.SALES_CANCELLED: "Sales cancelled",
    Code.SHARED_MACHINE: "Shared machine",
    Code.SHORT_WINDOW: "Short window",
}
_IN_GENERAL: dict[str, str] = {
    Code.TRIAL_WORLD: "The data is under 1G, and says little about a database of real size.",
    Code.EVOLVED_WORLD: "The database had been traded in before. A fresh one may differ.",
    Code.SALES_CANCELLED: "Many sales were cancelled for want of shares, which is less work.",
    Code.SHORT_WINDOW: "The measured time may be too short to reach a steady state.",
}


class Caution(NamedTuple):
    title: str
    text: str


def title_of(finding: Finding) -> str:
    return (_FAULTS | _CONDITIONS).get(finding.code, finding.severity.capitalize())


def in_general(caution: Caution) -> str:
    """Its text, in words that hold for other results with the same caution."""
    texts = (text for code, text in _IN_GENERAL.items() if _CONDITIONS[code] == caution.title)
    return next(texts, caution.text.removeprefix("In every window: "))


def cautions_of_servers(result: ServerComparison) -> list[Caution]:
    """No receipt seals its findings, so any kind that they lack is taken from its trials."""
    stored = {each.code for each in result.findings}
    found = [*result.findings, *(x for x in _due_from_trials(result) if x.code not in stored)]
    gravest_first = sorted(found, key=lambda each: each.severity, reverse=True)
    return [
        Caution((_FAULTS | _CONDITIONS).get(x.code, words(x.code).capitalize()), x.text)
        for x in gravest_first
        if x.severity != "failure"
    ]


def _due_from_trials(result: ServerComparison) -> Iterator[Finding]:
    yield from findings_of_pairs(result.pairs, SideNames(result.a.name, result.b.name))
    yield from world_findings(result.world, "fixed", writes=True)
    windows = (window for side in windows_by_side(result.pairs) for window in side)
    if any(x.code == Code.SALES_CANCELLED for window in windows for x in findings_of(window)):
        yield note(Code.SALES_CANCELLED, _IN_GENERAL[Code.SALES_CANCELLED])


def cautions_of(evidence: Evidence) -> list[Caution]:
    """A finding that many windows share is said once."""
    texts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for finding in world_findings(evidence.attempt.world, evidence.receipt.mode, evidence.writes):
        texts[finding.code][""].append(finding.text)
    for window in evidence.windows:
        for finding in findings_of(window.result):
            texts[finding.code][window.label].append(finding.text)
    if Code.EVOLVING_WORLD in texts:
        texts.pop(Code.EVOLVED_WORLD, None)
    result, unflushed = evidence.receipt.result, texts.get(Code.NOT_DURABLE, {})
    if isinstance(result, SweepRun) and 0 < len(unflushed) < len(evidence.windows):
        # It follows from a cell's settings, and the table marks each such cell.
        distinct = dict.fromkeys(text for each in unflushed.values() for text in each)
        texts[Code.NOT_DURABLE] = {"some cells": list(distinct)}

    def titled(titles: Mapping[str, str]) -> list[Caution]:
        count = len(evidence.windows)
        return [Caution(titles[x], _merged(texts[x], count)) for x in titles if x in texts]

    said = texts.keys() & {*_FAULTS, *_CONDITIONS}
    others = (x for x in evidence.receipt.header.findings if x.code not in said)
    warnings = texts_of(others, "warning")
    if more := len(warnings[MOST_WARNINGS:]):
        warnings = [*warnings[:MOST_WARNINGS], f"The receipt has {more:,} more."]
    gravest = [*titled(_FAULTS), *(Caution("Warning", x) for x in warnings)]
    noisy = _too_noisy(result) if isinstance(result, WindowResult) else []
    return [*gravest, *noisy, *titled(_CONDITIONS)]


def _too_noisy(window: WindowResult) -> list[Caution]:
    """It is no warning, since noise alone often does this."""
    if not (window.steady and window.steady.drift and window.steady.is_steady is None):
        return []
    text = (
        f"Throughput drifted by {window.steady.drift:+.0%} of its mean, but its noise may explain "
        "that. A longer window shows whether the figure would last."
    )
    return [Caution("Not shown to be steady", text)]


def _merged(by_window: Mapping[str, list[str]], windows: int) -> str:
    (label, first), *others = by_window.items()
    text = " ".join(first[:MOST_OF_ONE_KIND])
    if more := len(first[MOST_OF_ONE_KIND:]):
        text += f" The receipt has {more:,} more."
    if not label:
        return text
    if not others:
        return f"In {label}: {text}"
    where = "every window" if len(by_window) == windows else some(list(by_window))
    if len(where) > _LONGEST_LIST:  # Such as of a sweep's cells.
        where = f"{len(by_window)} of the {windows} windows, from {label} on"
    if all(texts == first for _, texts in others):
        return f"In {where}: {text}"
    return f"In {where}. In the first: {text}"
