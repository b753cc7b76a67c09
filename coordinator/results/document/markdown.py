"""The first page as Markdown. It has no sections to turn to, so each caution stands in full."""

import re
from collections.abc import Iterator

from coordinator.attempt.console import printable
from coordinator.results.document.first_page import FirstPage, reasons_of

_ANYWHERE = re.compile(r"[\\`*\[\]<>&#|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_AT_THE_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=:]))")


def as_markdown(page: FirstPage) -> str:
    return "\n\n".join(_blocks(page)) + "\n"


def _blocks(page: FirstPage) -> Iterator[str]:
    yield f"# {_text(page.title)}"
    yield page.summary
    yield from ("  \n".join(map(_text, lines)) for lines in page.paragraphs)
    for number, answer in enumerate(page.answers, 1):
        yield f"## {number}. {_text(answer.question)}"
        if answer.label:
            yield _text(answer.label)
        yield f"**{_text(answer.headline.title)}.** {_text(answer.headline.sentence)}".rstrip()
        points = [f"- {_text(reason)}" for reason in reasons_of(answer)]
        points += (f"- **{_text(title)}.** {_text(text)}" for title, text in answer.cautions)
        if points:
            yield "\n".join(points)
    yield "---"
    yield " ".join(map(_text, page.other_runs))
    yield "Measured with tipoc. TPC-E-derived, and not an audited TPC result."


def _text(text: str) -> str:
    """One line, in which nothing is markup."""
    line = _ANYWHERE.sub(r"\\\g<0>", " ".join(printable(text).split()))
    return _AT_THE_START.sub(r"\1\\", line)
