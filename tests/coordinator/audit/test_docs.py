import re

from coordinator.audit.catalog import LOAD_CHECK_NAMES, RUN_CHECK_NAMES
from tests.support.servers import ROOT


def test_the_manual_lists_exactly_the_checks_that_exist():
    rows = re.findall(r"^\| (`[^|]+) \|", (ROOT / "docs" / "audit.md").read_text(), re.MULTILINE)
    listed = set(re.findall(r"`(\w+)`", " ".join(rows))) - {"prepare"}
    names = (*LOAD_CHECK_NAMES, *RUN_CHECK_NAMES)
    assert listed == {re.sub(r"\w+_resolves", "COLUMN_resolves", name) for name in names}
