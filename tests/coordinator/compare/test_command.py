"""What tipoc-compare says before it changes anything."""

import json

import pytest
from attrs import evolve
from click.testing import CliRunner

from coordinator.compare.cli import compare
from coordinator.compare.command import lasting_options
from coordinator.engines.contact import is_one_database
from tests.support.servers import databases, url_of

SMALL = 'size = "10M"\n'
URL = 'target.url = "mysql://me@127.0.0.1:1/same"\n'


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(a, b, *arguments):
        (tmp_path / "old.toml").write_text(a)
        (tmp_path / "new.toml").write_text(b)
        result = CliRunner().invoke(compare, ["old.toml", "new.toml", *arguments])
        assert sorted(x.name for x in tmp_path.iterdir()) == ["new.toml", "old.toml"]
        return result

    return call


@pytest.mark.parametrize(
    ("a", "b", "arguments", "said"),
    [
        (SMALL, 'size = "20M"', [], "Give both one size."),
        (SMALL, SMALL + "seed = 2", [], "Give both one seed."),
        (SMALL, SMALL + 'name = "old"', [], "Both scenarios are named old"),
        (SMALL + URL, SMALL + URL, [], "Give each its own target.url."),
        (SMALL, SMALL + 'pressure.workload_profile = "hot-symbol"', [], "different requests"),
        (SMALL, SMALL + "pressure.lineage_seed = 7", [], "different requests"),
        (SMALL, SMALL + 'pressure.mix = "read-only"', [], "Give both one pressure.mix,"),
        (SMALL, SMALL + 'pressure.mode = "ramp"', [], "--set pressure.mode=fixed"),
        (SMALL, SMALL + "sise = 1", [], "new.toml: sise is not a key."),
        (SMALL, SMALL, ["--pairs", "9"], "--pairs"),
        (SMALL, SMALL, ["--out", "old.toml/below"], "Cannot write in"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_nothing_changed(call, a, b, arguments, said):
    result = call(a, b, *arguments)
    assert result.exit_code == 2
    assert said in result.stderr


def test_one_database_under_two_spellings_is_not_two_sides(call, mariadb):
    first = mariadb.unused_database()
    second = evolve(first, host="localhost")
    result = call(*(f'{SMALL}target.url = "{url_of(each)}"' for each in (first, second)))
    assert result.exit_code == 2
    assert f"database {first.database} of one server" in result.stderr
    assert first.database not in databases(mariadb)
    assert not is_one_database(first, evolve(second, database="another"))


def test_the_load_of_one_comparison_does_not_stay_with_its_attempts():
    of_a_run = ["pressure.duration=7s", "analytics.sessions=2", "queries.mine.sql=SELECT 1"]
    assert lasting_options([*of_a_run, "size=10M"]) == ["size=10M"]


def test_a_dry_run_applies_set_to_both_sides(call):
    options = ["--set", "size=10M", "--set", "pressure.duration=7s", "--restore", "--pairs", "12"]
    result = call("", 'size = "1G"', *options, "--dry-run", "--json")
    old, new, pairs, _ = json.loads(result.stdout)["actions"]
    assert old.startswith("old: run init and prepare.")
    assert old.endswith("7 s measured.")
    assert new == old.replace("old", "new")
    assert pairs.startswith("Run 12 pairs")
    assert pairs.endswith("Restore the baseline for each trial.")
