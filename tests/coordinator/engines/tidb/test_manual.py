"""What the manual and the shipped files tell a user of TiDB."""

import re

from shared.world.catalog import TABLES
from tests.support.servers import ROOT

PAGE = (ROOT / "docs" / "tidb.md").read_text()


def test_one_release_is_pinned_everywhere():
    files = [*(ROOT / "docs").glob("*.md"), *(ROOT / "deploy").glob("*/*.*")]
    pin = re.compile(r"(?:br:|playground |TIDB_VERSION:-)(v\d[\d.]+\d)")
    assert {found for file in files for found in pin.findall(file.read_text())} == {"v8.5.6"}


def test_the_mac_is_not_sent_to_a_deprecated_formula():
    assert re.findall(r"brew install (.*)", PAGE) == ["versitygw"]


def test_there_is_guidance_on_what_stands_around_a_cluster():
    headings = set(re.findall(r"^## (.*)", PAGE, re.MULTILINE))
    assert {"TiProxy", "Resource groups", "Cached tables", "TiDB Cloud"} <= headings


def test_the_tables_that_it_offers_for_caching_are_never_written():
    section = PAGE.partition("## Cached tables")[2].partition("\n## ")[0]
    offered = set(re.findall(r"`(\w+)`", section)) & TABLES.keys()
    sql = "".join(path.read_text() for path in (ROOT / "worker" / "transactions").glob("*.py"))
    written = set(re.findall(r"(?:UPDATE|INSERT INTO|DELETE FROM)\s+(\w+)", sql))
    assert "trade" in written
    assert offered
    assert not offered & written


def test_the_playground_is_given_more_open_files():
    [file] = re.findall(r"rocksdb\.max-open-files = 20480' > (\S+)", PAGE)
    assert f"--kv.config {file}" in PAGE
