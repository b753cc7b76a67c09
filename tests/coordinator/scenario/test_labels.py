import pytest

from coordinator.scenario.reader import load_scenario
from coordinator.scenario.record import bound_values
from shared.base.errors import Refusal


@pytest.fixture
def load(tmp_path):
    path = tmp_path / "s.toml"
    path.write_bytes(
        b'size = "1G"\r\nlabel = " first "\r\nnote = """\r\none\r\n\ttwo\r\n"""\r\n'
        b'pressure.mode = "compare"\r\ncompare.a.name = "MySQL 8"\r\n'
    )
    return lambda *options: load_scenario(path, options)


def test_label_note_and_names_are_read_and_not_bound(load):
    scenario = load()
    assert (scenario.label, scenario.note) == ("first", "one\n\ttwo")
    assert scenario.compare.names == ("MySQL 8", "B")
    assert scenario.compare.a.overrides == {}
    assert bound_values(load("label=other", "note=")) == bound_values(scenario)


@pytest.mark.parametrize("text", ["8.10", "2025-03-01", "true", "[1]", "pool=2G #2", ""])
def test_set_takes_them_as_typed(load, text):
    scenario = load(*(f"{key}={text}" for key in ("label", "note", "compare.b.name")))
    assert (scenario.label, scenario.note, scenario.compare.b.name) == (text, text, text)


@pytest.mark.parametrize(
    ("option", "cure"),
    [
        ("compare.b.name=MySQL 8", "Give each its own"),
        ("label=" + "x" * 201, "at most 200"),
        ("label=a\nb", "control character"),
        ("note=a\x1b[2J", "control character"),
    ],
)
def test_mistakes_in_them_are_refused(load, option, cure):
    with pytest.raises(Refusal, match=cure):
        load(option)
