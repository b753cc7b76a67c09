"""The manual and the shipped scenarios say what the code does."""

import re
import tomllib
from operator import attrgetter

import pytest

from coordinator.scenario.keys import KEYS
from coordinator.scenario.model import Scenario
from coordinator.scenario.record import bound_values
from coordinator.scenario.values import Mistake
from tests.support.servers import ROOT

PAGE = (ROOT / "docs" / "reference.md").read_text().split("## Scenario keys")[1].split("\n## ")[0]
ROWS = {
    key: (default.strip(), limits.strip(), meaning)
    for key, default, limits, meaning in re.findall(
        r"^\| `([\w.]+)` \|([^|]*)\|([^|]*)\|([^|]*)\|$", PAGE, re.MULTILINE
    )
}
DEFAULTS = Scenario(name="trial", size=2**30)


def test_every_key_has_its_row():
    tables = {"target.session", "analytics.session", "compare.a", "compare.b", "sweep.vary"}
    assert ROWS.keys() == {*KEYS, *tables, "target.global"}


def test_defaults_are_as_documented():
    for key in KEYS.keys() - {"name", "size", "cleanup.drop"}:
        default, documented = attrgetter(key)(DEFAULTS), ROWS[key][0]
        if documented.startswith("`"):
            assert (
                KEYS[key].reader(tomllib.loads(f"x = {documented.strip('`')}")["x"]) == default
            ), key
        else:
            assert default in (None, (), ""), key


def test_limits_and_choices_are_as_documented():
    for key, declared in KEYS.items():
        reader = declared.reader
        words = re.findall("`([^`]+)`", ROWS[key][1])
        accepted = [reader(word) for word in words]
        if " to " in ROWS[key][1]:
            low, high = accepted
            step = 1 if isinstance(low, int) else max(1e-3, high * 1e-12)
            for outside in (low - step, high + step):
                with pytest.raises(Mistake):
                    reader(outside)
        elif words:
            with pytest.raises(Mistake, match=f" {', '.join(words)}\\.$"):
                reader("something else")


def test_bound_keys_are_marked():
    marked = {key for key, (*_, meaning) in ROWS.items() if "**bound" in meaning.lower()}
    assert marked == {key.split()[-1] for key in bound_values(DEFAULTS)}


def test_the_examples_read_without_a_warning(read):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) > 10
    for example in examples:
        server = [] if "target.url" in example else ["target.url=mysql://bench@db1/tipoc"]
        assert read(example, "size=1G", *server).warnings == [], example


@pytest.mark.parametrize(
    "path", sorted((ROOT / "deploy" / "scenarios").glob("*.toml")), ids=lambda path: path.stem
)
def test_a_shipped_scenario_reads_the_same_however_it_is_saved(read, path):
    text = path.read_text()
    clean = read(text)
    assert not clean.warnings
    for saved in ("\ufeff" + text.replace("\n", " \r\n"), text.replace(" = ", "\t=").strip()):
        assert read(saved) == clean
