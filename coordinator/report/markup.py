"""Filters that help a browser to lay out the templates' HTML."""

import re

from markupsafe import Markup

from coordinator.attempt.console import printable


def breakable(text: str) -> Markup:
    """A list or a dotted name may break between its names, and a number may not."""
    return Markup("<wbr>").join(re.split(r"(?<=[,.(])(?=[^\d\s])", printable(text)))


def cards(table: Markup) -> Markup:
    """For a table too wide for a phone: each cell gets its column's title, which style.css shows.

    It wraps a template's own table, in which all text is escaped already.
    """
    titles = [Markup(x).striptags() for x in re.findall(r"<th\b[^>]*>(.*?)</th>", table)]

    def titled(row: re.Match[str]) -> str:
        cells = (Markup('<td data-title="{}"').format(title) for title in titles)
        return re.sub(r"<td\b", lambda _: next(cells, "<td"), row[0])

    return Markup(re.sub(r"<tr\b.*?</tr>", titled, str(table), flags=re.DOTALL))


def with_id_prefix(html: Markup, prefix: str) -> Markup:
    """So that the sections of several reports can share a page. Their text is escaped already."""
    return Markup(re.sub(r'(<\w+[^<>]* id=")', lambda found: found[1] + prefix, str(html)))


FILTERS = (breakable, cards)
