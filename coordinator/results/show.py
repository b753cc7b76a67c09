"""`show`: a run's summary and its report, made again from the evidence."""

from pathlib import Path

from coordinator.analysis.verdict.rules import RULES
from coordinator.attempt.console import Console
from coordinator.evidence.files import write_new
from coordinator.report.evidence import read_evidence
from coordinator.report.page import draw_report
from coordinator.report.terminal import show_summary
from coordinator.results.stored_runs import read_checked_run
from shared.base.errors import Refusal

_ENDINGS = {"pass": "passed", "fail": "failed", "interrupted": "was interrupted"}


def show(folder: Path, html: Path | None) -> None:
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"--html takes the name of a file that ends in .html, and {html} does not.")
    run = read_checked_run(folder)
    evidence, header = read_evidence(folder.resolve()), run.receipt.header
    if html and run.objection:  # A report would carry the figures further, without this caution.
        raise Refusal(f"The guard rejects {folder}, so no report was drawn. {run.objection}")
    if html:
        write_new(html, [draw_report(evidence, folder.resolve().name).encode()])
    console = Console(stderr=False)
    console.say(f"Run:      {folder}, of {header.name}, at {run.started:%Y-%m-%d %H:%M:%S} UTC")
    show_summary(console, evidence)
    if run.scenario and run.scenario.note:
        console.say("Note:     " + run.scenario.note.replace("\n", "\n          "))
    for text in header.warnings:
        console.warn(text)
    for text in header.failures:
        console.error(text)
    if run.objection:
        console.say(
            f"The guard rejects this run, so trust none of the above. {run.objection}", "bold red"
        )
    else:
        console.say(
            f"The run {_ENDINGS[header.status]}{_under_other_rules(run.receipt.rules)}.", "bold"
        )
    if html:
        console.say(f"Report:   {html}")


def _under_other_rules(rules: int) -> str:
    if rules == RULES:
        return ""
    return f", by the rules of {'an earlier' if rules < RULES else 'a later'} release"
