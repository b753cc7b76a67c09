"""The guard's receipt, for people."""

import shutil
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import click
from attrs import evolve

from coordinator.attempt.console import printable
from coordinator.evidence.bundle import DOCUMENT, JointJudgement
from coordinator.evidence.receipt import EXPORT, MANIFEST, GuardCheck, Judgement, OtherRunCount
from coordinator.guard.reading.root import NO_LOAD
from shared.base.phrases import counted

OF_THE_DOCUMENT = (
    f"What {DOCUMENT} says is the exporter's word. `tipoc-results report` draws it again from "
    "the evidence."
)
_MARKS = {"evidence": ("ok", "FAILED"), "formal": ("met", "unmet")}
_NAME_WIDTH = 27


def lines_of(
    receipt: Judgement, verbose: bool = False, wants_formal: bool = False
) -> Iterator[str]:
    tells_points = verbose or wants_formal or receipt.formal_within_reach
    yield from _of_attempt(receipt, verbose, tells_points)
    if verbose or (EXPORT in receipt.chain_ends and not receipt.faults):
        yield from chain_lines(receipt.chain_ends)
    yield _in_colour(_conclusion(receipt, tells_points), receipt.valid)


def joint_lines_of(joint: JointJudgement, verbose: bool, wants_formal: bool) -> Iterator[str]:
    yield from _rows(joint.checks, verbose)
    for folder, receipt in joint.attempts.items():
        if folder != ".":
            yield click.style(printable(folder), bold=True)
        # It is enough that a run stands in one of them.
        checks = [x for x in receipt.checks if x.kind == "evidence" and x.name != "result"]
        yield from _of_attempt(evolve(receipt, checks=checks), verbose, tells_points=False)
    for folder, comparison in joint.comparisons.items():
        yield click.style(printable(folder), bold=True)
        yield from _rows(comparison.checks, verbose)
        if comparison.outcome:
            yield printable(f"By its trials: {comparison.detail}")
    if joint.valid or verbose:
        yield from chain_lines(joint.chain_ends)
    never_formal = ", and not formal: only a whole attempt can be" * wants_formal
    verdict = f"valid{never_formal}" if joint.valid else "NOT VALID"
    yield _in_colour(f"The evidence is {verdict}.", joint.valid)


def chain_lines(ends: Mapping[str, str]) -> Iterator[str]:
    return (f"The chain ends at {name}: {sha256}" for name, sha256 in ends.items())


def other_runs_sentence(others: OtherRunCount) -> str:
    if not others.count:
        return "The attempt had no other run up to then."
    interrupted = f", and {others.interrupted:,} did not finish" * bool(others.interrupted)
    return (
        f"The attempt had {counted(others.count, 'other run')} up to then. "
        f"By the exporter's word, {others.failed:,} of them failed{interrupted}."
    )


def _in_colour(conclusion: str, valid: bool) -> str:
    return click.style(conclusion, "green" if valid else "red", bold=True)


def _rows(checks: Iterable[GuardCheck], verbose: bool) -> Iterator[str]:
    shown = (each for each in checks if verbose or not each.passed)
    return (_row(_MARKS[x.kind][not x.passed], x.passed, x.name, x.detail) for x in shown)


def _of_attempt(receipt: Judgement, verbose: bool, tells_points: bool) -> Iterator[str]:
    yield from _everything(receipt) if verbose else _what_failed(receipt, tells_points)
    if receipt.attached and not verbose:
        yield NO_LOAD
    if receipt.builds and not receipt.build_matches:
        others = ", ".join(each[:12] for each in receipt.builds if each != receipt.build)
        yield printable(
            f"Made by build {others}, and this is {receipt.build[:12]}: "
            "it is readable, but no current pass."
        )
    if outcomes := Counter(run.outcome.replace("_", " ") for run in receipt.runs):
        each = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        yield f"{counted(len(receipt.runs), 'run')}: {each}."
    if receipt.other_runs:
        yield other_runs_sentence(receipt.other_runs)
    if receipt.manifest_is_cut:
        yield f"Local paths, and any settings of other runs, were cut from its {MANIFEST}."


def _what_failed(receipt: Judgement, tells_points: bool) -> Iterator[str]:
    for each in receipt.checks:
        if not each.passed and (each.kind == "evidence" or tells_points):
            yield _row(_MARKS[each.kind][1], False, each.name, each.detail)
    noted = defaultdict(list)
    for run in receipt.runs:
        if run.outcome not in ("passed", "rejected"):  # The failed checks tell why it was rejected.
            yield _row("", True, f"{run.run} {run.outcome.replace('_', ' ')}", run.detail)
        else:
            for finding in run.findings:
                noted[finding.text].append(run.run)
    for text, (first, *more) in noted.items():  # A comparison's trials have the same notes.
        yield _row("", True, first + f" and {len(more):,} more" * bool(more), text)


def _everything(receipt: Judgement) -> Iterator[str]:
    for kind, title in (("evidence", "Evidence"), ("formal", "Formal points")):
        if checks := [each for each in receipt.checks if each.kind == kind]:
            yield click.style(title, bold=True)
            yield from _rows(checks, verbose=True)
            yield ""
    if receipt.runs:
        yield click.style("Runs", bold=True)
        for run in receipt.runs:
            outcome = run.outcome.replace("_", " ")
            yield _row("", True, f"{run.run} {outcome}", run.detail)
            yield from (_row("", True, "", finding.text) for finding in run.findings[1:])
        yield ""


def _row(mark: str, good: bool, name: str, detail: str) -> str:
    indent = 9 + _NAME_WIDTH
    width = max(shutil.get_terminal_size((120, 0)).columns - indent, 40)
    lines = textwrap.wrap(printable(detail), width, break_long_words=False, break_on_hyphens=False)
    styled = click.style(f"{mark:<7}", "green" if good else "red")
    return f"  {styled}{name:<{_NAME_WIDTH}}" + f"\n{' ' * indent}".join(lines)


def _conclusion(receipt: Judgement, tells_points: bool) -> str:
    if not receipt.valid:
        return "The evidence is NOT VALID."
    if receipt.formal:
        return (
            f"The evidence is valid, and a formal pass by {receipt.formal_run}. "
            "TPC-E-derived, and not an audited TPC result."
        )
    if not tells_points:
        return "The evidence is valid."
    unmet = [each.name.split()[0] for each in receipt.checks if not each.passed]
    why = f"unmet points: {', '.join(unmet)}" if unmet else "another build made it"
    return f"The evidence is valid, and not formal ({why})."
