"""A comparison of two servers, in the terminal and as a page."""

import os
from pathlib import Path

from markupsafe import Markup

from coordinator.analysis.comparison.fairness import departures_of_sides
from coordinator.analysis.comparison.likeness_findings import TOLD_NOTES
from coordinator.analysis.diagnosis.differences import account_for_pairs
from coordinator.attempt.console import Console
from coordinator.evidence.experiments import (
    LabelledWindow,
    ServerComparison,
)
from coordinator.report import summary
from coordinator.report.causes import show_account
from coordinator.report.cautions import cautions_of_servers
from coordinator.report.charts import experiment_charts
from coordinator.report.figures import KeyFigures, comparison_figures
from coordinator.report.headline import headline_of_servers
from coordinator.report.page import compiled_templates
from coordinator.report.terminal import show_departures, show_pairs


def show_comparison(console: Console, result: ServerComparison) -> None:
    if result.pairs:
        show_pairs(console, result.pairs, result.comparison)
    show_departures(console, departures_of_sides(result))
    if account := account_for_pairs(result.pairs, result.comparison):
        show_account(console, account, result.a.name, result.b.name)
    for text in result.warnings:
        console.warn(text)
    for each in result.findings:
        if each.code in TOLD_NOTES:
            console.say(each.text)
    for text in result.failures:
        console.error(text)


def draw_comparison(result: ServerComparison, folder: Path) -> str:
    """Paths start from the page's `folder`, so they hold when all is moved together."""

    def from_here(path: str) -> str:
        return os.path.relpath((folder / path).resolve(), folder.resolve())

    return _draw("comparison.html", result, from_here=from_here)


def draw_sections_of_servers(result: ServerComparison) -> Markup:
    """For a document of several results."""
    return Markup(_draw("servers.html", result))


def _draw(template: str, result: ServerComparison, **more: object) -> str:
    last = {
        letter: LabelledWindow(f"pair {pair.number} {letter}", trial.window)
        for pair in result.pairs
        for letter, trial in pair.trials()
        if trial.window
    }
    account = account_for_pairs(result.pairs, result.comparison)
    figures = comparison_figures(result.comparison, result.pairs, account)
    page = compiled_templates().get_template(template)
    return page.render(
        **more,
        experiment=result,
        comparison=result.comparison,
        headline=headline_of_servers(result),
        key_figures=figures if result.status == "pass" else KeyFigures(),
        cautions=cautions_of_servers(result),
        account=account,
        departures=departures_of_sides(result),
        last=last,
        featured=[last[letter] for letter in sorted(last)],
        measured=bool(last),
        summary=summary,
        experiment_charts=experiment_charts,
    )
