"""`show`: the summary and the report of a run or a comparison, made again from the evidence."""

from pathlib import Path

from coordinator.analysis.verdict.version import RULES
from coordinator.attempt.console import Console
from coordinator.evidence.files import write_new
from coordinator.guard.comparison import attempt_folder, sides_of, with_attempts_in
from coordinator.guard.together import judge_comparison_folder
from coordinator.report.comparison import draw_comparison, show_comparison
from coordinator.report.evidence import read_evidence
from coordinator.report.page import draw_report
from coordinator.report.terminal import show_summary
from coordinator.results.search import is_comparison
from coordinator.results.stored_comparisons import read_comparison
from coordinator.results.stored_runs import read_checked_run
from shared.base.errors import Refusal

_ENDINGS = {"pass": "passed", "fail": "failed", "interrupted": "was interrupted"}


def show(folder: Path, html: Path | None) -> None:
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"--html takes the name of a file that ends in .html, and {html} does not.")
    console = Console(stderr=False)
    (_show_servers if is_comparison(folder) else _show_run)(console, folder, html)
    if html:
        console.say(f"Report:   {html}")


def _show_servers(console: Console, folder: Path, html: Path | None) -> None:
    stored = read_comparison(folder)
    result, objection = stored.result, judge_comparison_folder(folder).objection
    if html:
        _require_accepted(folder, objection)
        roots = {x: attempt_folder(folder, side) for x, side in sides_of(result).items()}
        write_new(html, [draw_comparison(with_attempts_in(result, roots), html.parent).encode()])
    console.say(f"Compared: {folder}, at {stored.started:%Y-%m-%d %H:%M:%S} UTC")
    for letter, side in sides_of(result).items():
        console.say(f"{letter + ':':<10}{side.name}{f', {side.label}' * bool(side.label)}")
        _show_note(console, side.note)
    show_comparison(console, result)
    _show_ending(console, "comparison", _ENDINGS[result.status], objection)


def _show_run(console: Console, folder: Path, html: Path | None) -> None:
    run = read_checked_run(folder)
    evidence, header = read_evidence(folder.resolve()), run.receipt.header
    if html:
        _require_accepted(folder, run.objection)
        write_new(html, [draw_report(evidence, folder.resolve().name).encode()])
    console.say(f"Run:      {folder}, of {header.name}, at {run.started:%Y-%m-%d %H:%M:%S} UTC")
    show_summary(console, evidence)
    _show_note(console, run.scenario.note if run.scenario else "")
    for text in header.warnings:
        console.warn(text)
    for text in header.failures:
        console.error(text)
    ending = _ENDINGS[header.status] + _under_other_rules(run.receipt.rules)
    _show_ending(console, "run", ending, run.objection)


def _require_accepted(folder: Path, objection: str | None) -> None:
    if objection:  # A report would carry the figures further, without this caution.
        raise Refusal(f"The guard rejects {folder}, so no report was drawn. {objection}")


def _show_note(console: Console, note: str) -> None:
    if note:
        console.say("Note:     " + note.replace("\n", "\n          "))


def _show_ending(console: Console, what: str, ending: str, objection: str | None) -> None:
    if objection:
        text = f"The guard rejects this {what}, so trust none of the above. {objection}"
        console.say(text, "bold red")
    else:
        console.say(f"The {what} {ending}.", "bold")


def _under_other_rules(rules: int) -> str:
    if rules == RULES:
        return ""
    return f", by the rules of {'an earlier' if rules < RULES else 'a later'} release"
