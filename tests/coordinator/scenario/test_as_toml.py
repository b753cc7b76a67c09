"""A value that tipoc prints after --set reads back as itself."""

from coordinator.experiments.compare import describe
from coordinator.scenario.commands import as_data
from coordinator.scenario.entries import as_toml, read_file, read_options
from coordinator.scenario.reader import value_of
from coordinator.stages.overrides import Overrides
from tests.support.servers import ROOT

AWKWARD = [
    "pressure.mix={trade_order=1, trade_status=0}",
    "pressure.max_p99={trade_order='0.001ms', all='1h'}",
    "pressure.rate=1e9",
    "pressure.steps=1,2",
    "pressure.duration=1h 30m",
    "size=1.5T",
    "label=1.10",
    'note=it\'s "quoted", \\ and 東京',
    "target.session.sql_mode=ANSI",
    "target.read_url=[]",
    "schema.after_load=['ALTER TABLE `trade` COMMENT = \"x\"']",
]


def test_the_values_of_every_example_and_awkward_ones_read_back():
    files = (ROOT / "deploy").rglob("*.toml")
    for entry in (*read_options(AWKWARD), *(x for path in files for x in read_file(path))):
        for key, value in Overrides.of([entry]).public.items():
            [again] = read_options([f"{key}={as_toml(value)}"])
            assert as_data(value_of(again)) == value, key


def test_a_dry_run_shows_a_sides_events_as_they_are_written_without_arguments(read):
    event = 'compare.b.pressure.events=[{at = 0, command = ["true", "secret"]}]'
    scenario = read('size = "1G"', "pressure.mode=compare", event).scenario
    shown = 'pressure.events = [{at = 0.0, name = "true", command = ["true"]}]'
    assert any(shown in line for line in describe(scenario))
