"""The guard's receipt, for people."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator

import click

from coordinator.attempt.console import printable
from coordinator.evidence.receipt import Judgement
from coordinator.guard.reading.root import NO_LOAD
from shared.base.phrases import counted

_MARKS = {"evidence": ("ok", "FAILED"), "formal": ("met", "unmet")}
_NAME_WIDTH = 27


def lines_of(
    receipt: Judgement, verbose: bool = False, wants_formal: bool = False
) -> Iterator[str]:
    tells_points = verbose or wants_formal or receipt.formal_within_reach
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
    conclusion = _conclusion(receipt, tells_points)
    yield click.style(conclusion, "green" if receipt.valid else "red", bold=True)


def _what_failed(receipt: Judgement, tells_points: bool) -> Iterator[str]:
    for each in receipt.checks:
        if not each.passed and (each.kind == "evidence" or tells_points):
            yield _row(_MARKS[each.kind][1], False, each.name, each.detail)
    for run in receipt.runs:
        if run.outcome not in ("passed", "rejected"):  # The failed checks tell why it was rejected.
            yield _row("", True, f"{run.run} {run.outcome.replace('_', ' ')}", run.detail)
        elif run.findings:
            yield from (_row("", True, run.run, finding.text) for finding in run.findings)


def _everything(receipt: Judgement) -> Iterator[str]:
    for kind, title in (("evidence", "Evidence"), ("formal", "Formal points")):
        yield click.style(title, bold=True)
        for each in receipt.checks:
            if each.kind == kind:
                mark = _MARKS[kind][not each.passed]
                yield _row(mark, each.passed, each.name, each.detail)
        yield ""
    if receipt.runs:
        yield click.style("Runs", bold=True)
        for run in receipt.runs:
            outcome = run.outcome.replace("_", " ")
            yield _row("", True, f"{run.run} {outcome}", run.detail)
            yield from (_row("", True, "", finding.text) for finding in run.findings[1:])
        yield ""
    for name, sha256 in receipt.chain_ends.items():
        yield f"The chain ends at {name}: {sha256}"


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
