import json

import pytest

from coordinator.analysis.verdict.departures import planned_departures
from coordinator.compare.sides import Request, read_sides
from coordinator.scenario.commands import as_data
from coordinator.scenario.entries import Entry, read_options
from coordinator.scenario.reader import read_scenario, value_of
from shared.base.errors import Refusal

SIZE = 'size = "1G"'
INDEX = "CREATE INDEX i_mine ON trade (t_qty, t_dts)"


def event(sql, side=""):
    return f"{side}pressure.events=[{{at = 1, sql = {json.dumps(sql)}}}]"


def test_sql_names_its_event_departs_and_is_read_back_as_it_was_stored(read, tmp_path):
    pressure = read(SIZE, event(["SET sort_buffer_size = 65536", f"{INDEX};\n"])).scenario.pressure
    assert pressure.events[0].name == f"{INDEX};"
    assert planned_departures(pressure) == ["pressure.events has 2 SQL statements."]
    stored = json.loads(json.dumps(as_data(pressure.events)))
    assert value_of(Entry("pressure.events", stored, "", tmp_path)) == pressure.events
    commands = read(SIZE, 'pressure.events=[{at = 1, command = ["true"]}]').scenario.pressure
    assert planned_departures(commands) == []


@pytest.mark.parametrize(
    ("option", "said"),
    [
        (event("DELETE FROM trade"), "Statement 1 of the event at 1s is not of an allowed kind"),
        (event([INDEX, "SET GLOBAL sync_binlog = 0"]), "Statement 2 of the event at 1s"),
        (event("ALTER TABLE mine ADD c INT"), "Statement 1 of the event at 1s"),
        (event("ALTER PLACEMENT POLICY p FOLLOWERS=4"), "no restore takes back"),
        (event(f"{INDEX} /* password=s3cr3t */"), "seems to hold a password"),
        (event("CREATE USER u IDENTIFIED BY 's3cr3t'", "compare.b."), "not of an allowed kind"),
        (event([]), "or give sql"),
        (event(" "), "It is empty"),
        ("pressure.events=[{at = 1}]", "or give sql"),
        (f'pressure.events=[{{at = 1, sql = "{INDEX}", command = ["true"]}}]', "two events"),
    ],
)
def test_what_an_event_may_not_be_is_refused_without_its_text(problems, option, said):
    [problem] = problems(SIZE, "pressure.mode=compare", option)
    assert said in problem
    assert "s3cr3t" not in problem


def test_sql_that_an_earlier_release_stored_is_not_thereby_allowed_in_an_event():
    sql = "SET GLOBAL sync_binlog = 0"
    with pytest.raises(Refusal, match="beyond its own session"):
        read_scenario(None, read_options(["size=1G", event(sql)]), stage="run", stored_sql={sql})


def test_sql_needs_a_restore_before_each_of_several_windows(read, problems, tmp_path):
    for mode in ("fixed", "manual", "ceiling", "compare"):
        read(SIZE, f"pressure.mode={mode}", event(INDEX))
    [problem] = problems(SIZE, "pressure.mode=ramp", "pressure.restore=true", event(INDEX))
    assert "use a ceiling" in problem
    once = "pressure.mode=compare", "compare.restore=once"
    [problem] = problems(SIZE, *once, event(INDEX, "compare.b."))
    assert 'Set compare.restore to "each"' in problem


def test_two_servers_need_a_restore_too(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.toml").write_text(f"{SIZE}\n{event(INDEX)}")
    with pytest.raises(Refusal, match="Add --restore"):
        read_sides(
            Request(tmp_path / "a.toml", tmp_path / "b.toml", 10, (), False, None, False, True)
        )
