"""The manual points only at things that exist."""

import re

import pytest

from tests.support.servers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE_PATH = re.compile(
    r"`((?:coordinator|worker|shared|tests|deploy|benchmarks)/[\w./-]*)(?:::(\w+))?`"
)


def missing_paths(text):
    def exists(path, test):
        file = ROOT / path
        return file.exists() and (not test or f"def {test}(" in file.read_text())

    return [found[0] for found in SOURCE_PATH.finditer(text) if not exists(*found.groups())]


def broken_links(page, text):
    def works(path, anchor):
        file = page.parent / path if path else page
        if not file.exists() or not anchor:
            return file.exists()
        headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
        return anchor in (re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings)

    links = re.finditer(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)
    return [link[0] for link in links if not works(*link.groups())]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    assert missing_paths(text) + broken_links(page, text) == []


def test_a_stale_path_test_or_link_is_found():
    stale = "`shared/gone.py` `tests/test_docs.py::test_gone` `shared/protocol/wire.py`"
    assert len(missing_paths(stale)) == 2
    assert len(broken_links(PAGES[0], "[a](gone.md) [b](#gone) [c](#quick-start)")) == 2


def test_the_pages_that_messages_and_shipped_files_name_exist():
    folders = [ROOT / name for name in ("coordinator", "shared", "worker")]
    files = [*(x for each in folders for x in each.rglob("*.py")), *ROOT.glob("deploy/*/*.*")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_each_rule_of_the_map_has_a_module_and_a_test():
    lines = (ROOT / "docs" / "CRITICAL-PATH-MAP.md").read_text().splitlines()
    rows = [line.split("|")[1:-1] for line in lines if re.match(r"\| (?!rule \|)", line)]
    assert len(rows) > 50
    for rule, module, test in rows:
        assert re.search(r"`(coordinator|worker|shared|deploy)/", module), rule
        assert re.search(r"`tests/\S+::test_", test), rule


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
