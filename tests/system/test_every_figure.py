"""Each numeric field of a real receipt is changed once, in every mode, and the guard is asked."""

import json
import re

import pytest
from msgspec import ValidationError

from coordinator.evidence.files import FORMAT_VERSION
from coordinator.evidence.run import Readings, RunReceipt
from coordinator.guard.judge import judge
from coordinator.guard.reading.root import Root
from coordinator.guard.run.outcome import judge_run
from tests.support.figures import numeric_fields
from tests.support.fleets import newest_run, running, settings
from tests.support.servers import ROOT
from tests.system.conftest import prepared_on

pytestmark = pytest.mark.full

QUERIES = {
    "queries__dealt": '{sql = "SELECT {account}", weight = 200}',
    "queries__aside": '{sql = "SELECT {trade}", sessions = 1, rate = 5}',
    "analytics__sessions": 1,
}
MODES = {
    "fixed": {"pressure__max_p90": "1m", "pressure__warmup": 0.5},
    "open loop": {"pressure__rate": 60, "pressure__observe": "false", **QUERIES},
    "manual": {"pressure__mode": "manual", "pressure__rate": 60, "pressure__duration": 600},
    "ceiling": {"pressure__mode": "ceiling", "pressure__steps": [2]},
    "ramp": {"pressure__mode": "ramp", "pressure__steps": [1, 2], "pressure__max_p99": "1m"},
    "compare": {
        "pressure__mode": "compare",
        "pressure__observe": "false",
        "compare__restore": "once",
        "compare__b__target__cost_per_hour": 3,
        "compare__b__pressure__concurrency": 3,
        "compare__b__queries__aside": '{sql = "SELECT {trade}", sessions = 1, rate = 5}',
    },
}


def manuals_readings():
    """The fields that the manual says are taken as they were recorded."""
    page = (ROOT / "docs/trusting-a-result.md").read_text()
    text = page.partition("### Readings")[2].partition("\n#")[0]
    rows = [line for line in text.splitlines() if line.startswith("|")]
    return {name for row in rows for name in re.findall(r"`([\w.]+)`", row)}


def accepted_changes(tipoc, run):
    """The fields whose change passes in the receipt alone, and with the readings made to fit."""
    root, name = Root(tipoc.root), f"{run}/readings.json"
    document = json.loads((tipoc.root / run / "receipt.json").read_text())
    assert document.pop("format_version") == FORMAT_VERSION  # Any other is refused on reading.
    recorded, alone, with_readings = root.part(name, Readings), set(), set()

    def passes(receipt, readings):
        root.remember(run, receipt)
        root._parts[name, Readings] = readings
        return judge_run(root, run).outcome == "passed"

    assert passes(RunReceipt.of(document), recorded)
    fields = dict(numeric_fields(document))
    if "pairs" in document:  # Both sides have the same fields.
        fields = {x: at for x, at in fields.items() if not x.startswith("pairs.a.")}
    assert len(fields) > 250
    for field, (holder, key) in fields.items():
        intact, holder[key] = holder[key], holder[key] + 1
        try:
            receipt = RunReceipt.of(document)
        except ValidationError:
            continue
        finally:
            holder[key] = intact
        if passes(receipt, recorded):
            alone.add(field)
        # That takes long for twenty trials, whose fields have the checks of a fixed run.
        if not field.startswith("pairs.b.") and passes(receipt, Readings.of(receipt)):
            with_readings.add(field.removeprefix("steps."))
    return alone, with_readings


@pytest.fixture(scope="module")
def world(mariadb, tmp_path_factory):
    more = "fleet.local_workers = 1\npressure.concurrency = 2\ntarget.cost_per_hour = 1.5"
    tipoc = prepared_on(tmp_path_factory.mktemp("figures"), mariadb.unused_database(), more)
    yield tipoc
    assert judge(tipoc.root).valid


@pytest.mark.parametrize("mode", MODES)
def test_no_figure_can_be_changed_unless_the_manual_lists_it_as_a_reading(world, mode):
    with running(world, "run", *settings(**{"pressure__duration": 1} | MODES[mode])) as run:
        for second, command in enumerate(("rate=90", "finish") if mode == "manual" else ()):
            run.until_second(second + 1)
            assert not world.tool(
                "monitor", "--attempt-root", world.root, "--send", command
            ).returncode
        run.receipt()
    alone, with_readings = accepted_changes(world, f"runs/{newest_run(world).name}")
    assert alone == set()
    listed = tuple(f"{name}." for name in manuals_readings())
    assert sorted(x for x in with_readings if not f"{x}.".startswith(listed)) == []
