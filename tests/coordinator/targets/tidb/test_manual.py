"""What the manual and the shipped files tell a user of TiDB."""

import re

from tests.support.servers import ROOT

PAGE = (ROOT / "docs" / "tidb.md").read_text()


def test_one_release_is_pinned_everywhere():
    files = [*(ROOT / "docs").glob("*.md"), *(ROOT / "deploy").glob("*/*.*")]
    pin = re.compile(r"(?:br:|playground |TIDB_VERSION:-)(v\d[\d.]+\d)")
    assert {found for file in files for found in pin.findall(file.read_text())} == {"v8.5.6"}


def test_the_mac_is_not_sent_to_a_deprecated_formula():
    assert re.findall(r"brew install (.*)", PAGE) == ["versitygw"]
