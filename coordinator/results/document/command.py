"""`report`: the document, or its first page, in a new file."""

from collections.abc import Sequence
from pathlib import Path

from coordinator.evidence.files import require_absent, write_new
from coordinator.results.document.first_page import first_page_of
from coordinator.results.document.markdown import as_markdown
from coordinator.results.document.page import draw_document
from coordinator.results.items import select
from coordinator.results.stored_secrets import require_no_secret_sql
from shared.base.errors import Refusal


def write_document(
    folders: Sequence[Path], output: Path, title: str | None, intro: str, with_commands: bool
) -> None:
    if (suffix := output.suffix.lower()) not in (".html", ".htm", ".md"):
        raise Refusal(f"-o takes a name that ends in .html or .md, and {output} does not.")
    require_absent(output)
    selection = select(folders, vet=None if with_commands else require_no_secret_sql)
    if suffix == ".md":
        text = as_markdown(first_page_of(selection, title, intro))
    else:
        text = draw_document(selection, title, intro)
    write_new(output, [text.encode()])
