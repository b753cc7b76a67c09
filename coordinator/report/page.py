"""Writes report.html."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from coordinator.analysis.diagnosis.locks import blocker_phrase
from coordinator.analysis.journal.stretches import pressure_phrase
from coordinator.analysis.queries import analytics_sentence
from coordinator.analysis.search.points import flaw_of
from coordinator.analysis.verdict import driver
from coordinator.analysis.verdict.failures import durability_sentence
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.attempt.console import printable
from coordinator.attempt.folder import Attempt
from coordinator.evidence.experiments import CeilingRun, RampRun, comparison_of
from coordinator.evidence.files import write_whole
from coordinator.evidence.receipt import RUN_RECEIPT
from coordinator.report import advice, causes, formats, markup, queries, summary
from coordinator.report.cautions import cautions_of
from coordinator.report.charts import experiment_charts, time_charts, window_charts
from coordinator.report.charts.sweep_charts import sweep_curves
from coordinator.report.charts.timeline import timeline_of
from coordinator.report.evidence import Evidence, read_evidence
from coordinator.report.figures import key_figures
from coordinator.report.headline import headline_of
from coordinator.report.machines import machine_lines
from coordinator.report.summary import step_rows
from coordinator.report.sweeps import cell_rows, explanations
from coordinator.report.template_cache import template_cache
from coordinator.scenario.writing import shareable, without_folder
from shared.base.dialect import product_name
from shared.base.errors import Refusal
from shared.base.phrases import format_duration

REPORT = "report.html"


def write_report(evidence: Evidence, folder: Path) -> None:
    write_whole(folder / REPORT, [draw_report(evidence, folder.name).encode()])


def draw_report(evidence: Evidence, run: str) -> str:
    return _draw("report.html", evidence, run=run, brief=False)


def draw_sections(evidence: Evidence) -> Markup:
    """The main ones, for a document of several results."""
    return Markup(_draw("run.html", evidence, brief=True))


def _draw(template: str, evidence: Evidence, **more: object) -> str:
    windows, result = evidence.windows, evidence.receipt.result
    page = compiled_templates().get_template(template)
    return page.render(
        **more,
        evidence=evidence,
        receipt=evidence.receipt.header,
        start=evidence.receipt.start,
        mode=evidence.receipt.mode,
        experiment=result,
        ceiling=result.ceiling if isinstance(result, CeilingRun) else None,
        ramp=result.ramp if isinstance(result, RampRun) else None,
        comparison=compared[1] if (compared := comparison_of(result)) else None,
        flaw_of=flaw_of,
        step_rows=step_rows,
        durability_sentence=durability_sentence,
        headline=headline_of(evidence.receipt),
        key_figures=key_figures(evidence),
        cautions=cautions_of(evidence),
        featured=summary.featured(evidence),
        timeline=timeline_of(evidence),
        audit=summary.checks(windows, lambda result: result.audit),
        rules=summary.checks(windows, lambda result: result.temporal_closeout.rules),
        summary=summary,
        causes=causes,
        blocker_phrase=blocker_phrase,
        time_charts=time_charts,
        limits=driver,
        charts=window_charts,
        experiment_charts=experiment_charts,
    )


@cache
def compiled_templates() -> jinja2.Environment:
    cached = templates()
    cached.bytecode_cache = template_cache()
    return cached


def templates(*more: jinja2.BaseLoader) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*more, jinja2.PackageLoader("coordinator.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {each.__name__: each for each in (*formats.FILTERS, product_name)}
    templates.globals |= {"queries": queries, "analytics_sentence": analytics_sentence}
    templates.globals |= {x.__name__: x for x in (cell_rows, explanations, sweep_curves, limits_of)}
    templates.globals["advice"] = advice
    templates.filters |= {x.__name__: x for x in (machine_lines, shareable, without_folder)}
    templates.filters |= {"duration": format_duration, "pressure_phrase": pressure_phrase}
    templates.filters |= {x.__name__: x for x in markup.FILTERS}
    return templates


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def write_missing_reports(attempt: Attempt) -> None:
    """For runs whose coordinator was killed, and so left only a receipt."""
    for folder in attempt.run_folders():
        if (folder / RUN_RECEIPT).exists() and not (folder / REPORT).exists():
            with suppress(Refusal):  # The guard will say what is wrong with it.
                write_report(read_evidence(folder), folder)
