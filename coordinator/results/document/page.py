"""Draws the document, as one HTML page that needs no other file."""

import jinja2
from attrs import frozen
from markupsafe import Markup

from coordinator.report.comparison import draw_sections_of_servers
from coordinator.report.markup import with_id_prefix
from coordinator.report.page import draw_sections, templates
from coordinator.results.document.first_page import first_page_of, reasons_of
from coordinator.results.document.recipes import Recipe, recipe_of
from coordinator.results.document.subjects import subjects_of
from coordinator.results.document.tested import tested_rows
from coordinator.results.items import Item, RunItem, Selection


@frozen
class Chapter:
    anchor: str
    place: str  # Of its evidence, in a bundle.
    sections: Markup
    recipe: Recipe | None


def draw_document(selection: Selection, title: str | None = None, intro: str = "") -> str:
    chapters, subjects = [], []
    for number, item in enumerate(selection.items, 1):
        anchor, own = f"result-{number}", subjects_of(item, number)
        sections = with_id_prefix(_sections(item), f"{anchor}-")
        chapters.append(Chapter(anchor, item.place, sections, recipe_of(item, own)))
        subjects += own
    files = templates(jinja2.PackageLoader(__package__))
    return files.get_template("document.html").render(
        page=first_page_of(selection, title, intro),
        rows=tested_rows(subjects),
        chapters=chapters,
        reasons_of=reasons_of,
    )


def _sections(item: Item) -> Markup:
    if isinstance(item, RunItem):
        return draw_sections(item.evidence)
    return draw_sections_of_servers(item.shown_result)
