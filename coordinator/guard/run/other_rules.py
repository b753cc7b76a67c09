"""A run that another release judged. Its verdict stands, unless its own figures belie it."""

from statistics import median

from coordinator.analysis.verdict.latency_limits import breaches, latencies_of, limits_of
from coordinator.analysis.verdict.rules import findings_of
from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.experiments import CeilingRun, CompareRun, windows_of
from coordinator.evidence.findings import Finding, note
from coordinator.evidence.receipt import MANIFEST
from coordinator.evidence.run import RunManifest, RunReceipt
from coordinator.evidence.upgrade import SECOND_RELEASE_RULES
from coordinator.evidence.window import WindowResult
from coordinator.guard.checks import require, require_same
from coordinator.guard.reading.root import Root
from coordinator.guard.run import modes
from coordinator.scenario.model import PressureSettings
from shared.base.finding_codes import Code

# Release 0.2.0 failed a window for each of these, just as this one does.
_LASTING_FAILURES = (
    Code.LOST_COMMITS,
    Code.STATEMENT_REJECTED,
    Code.WRONG_ANSWER,
    Code.COMMAND_FAILED,
    Code.JOURNAL_UNSOUND,
    Code.NOTHING_MEASURED,
    Code.NO_CLOSEOUT,
    Code.NOT_AUDITED,
    Code.CAUSALITY_BROKEN,
    Code.AUDIT_FAILED,
)


def verdict(root: Root, run: str, notes: list[Finding]) -> str:
    """What the present rules find is added to `notes`."""
    receipt, scenario = root.receipt(run), root.part(f"{run}/{MANIFEST}", RunManifest).scenario
    result, is_earlier = receipt.result, receipt.rules < RULES
    release = "An earlier" if is_earlier else "A later"
    said = f"{release} release judged this run, so its verdict is not worked out again."
    notes.append(note(Code.OTHER_RULES, f"{said} It is never formal."))
    for window in windows_of(result):
        where = f" in {window.label}" if window.label else ""
        notes += (
            Finding(each.code, "note", f"Today's rules find a {each.severity}{where}: {each.text}")
            for each in findings_of(window.result)
            if each.severity != "note"
        )
    if result and not isinstance(result, WindowResult):
        field, _, found = modes.conclusions(result, scenario)
        notes.append(note(Code(field), f"Today's rules conclude: {found.summary}"))
    if is_earlier and receipt.stands:
        _require_possible_pass(receipt, scenario.pressure)
        _require_quoted_figures(receipt)
    return said


def _require_possible_pass(receipt: RunReceipt, pressure: PressureSettings) -> None:
    windows = [each.result for each in receipt.windows]
    faults = []
    if receipt.rules >= SECOND_RELEASE_RULES:
        faults += [x.text for w in windows for x in findings_of(w) if x.code in _LASTING_FAILURES]
    window = receipt.result
    if isinstance(window, WindowResult) and receipt.header.claims_pass:
        minimum = max(pressure.min_statement_qps or 0, window.throughput.required_min_qps)
        if window.qps < minimum:
            faults.append(f"It is below the required {minimum:,.0f} statements a second.")
        if receipt.rules >= SECOND_RELEASE_RULES:
            past = breaches(latencies_of(window), limits_of(pressure))
            faults += [f"It is too slow: {each}." for each in past]
    require(not faults, " ".join(["Its own release would not have passed it.", *faults[:3]]))


def _require_quoted_figures(receipt: RunReceipt) -> None:
    """Which windows a conclusion rests on is a matter of rules. What they measured is not."""
    result = receipt.result
    if isinstance(result, CeilingRun):
        step, ceiling = result.best_step, result.ceiling
        require_same("ceiling.statement_qps", ceiling.statement_qps, step and step.qps, "its step")
        require_same("ceiling.p99_ms", ceiling.p99_ms, step and step.p99_ms, "its step")
    if isinstance(result, CompareRun):
        ratios, p99_ratios = [], []
        for pair in (each for each in result.pairs if each.ratio is not None):
            assert pair.windows, "the pairs were held to the plan"
            a, b = pair.windows
            ratios.append(b.qps / a.qps)
            p99_ratios.append(b.p99_ms / a.p99_ms)
            given, found = [pair.ratio, pair.p99_ratio], [ratios[-1], p99_ratios[-1]]
            require_same(f"The ratios of pair {pair.number}", given, found, "its trials")
        given = [result.comparison.median_ratio, result.comparison.p99_median_ratio]
        medians = [median(each) if each else None for each in (ratios, p99_ratios)]
        require_same("The comparison's median ratios", given, medians, "its pairs")
