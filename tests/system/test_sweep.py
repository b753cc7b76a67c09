"""Whole sweeps."""

import json
import signal

import pytest

from coordinator.evidence.run import RunReceipt
from coordinator.guard.reading.root import Root
from coordinator.guard.run.outcome import judge_run
from tests.coordinator.guard.evidence import assert_valid
from tests.coordinator.report.browser import CLIPPED, ILLEGIBLE, chromium, verdict_of
from tests.coordinator.report.runs import MARKUP, Page
from tests.support.figures import numeric_fields
from tests.support.fleets import newest_run, running, settings

pytestmark = pytest.mark.full

SWEEP = settings(pressure__mode="sweep", pressure__duration=2)
# The offered rate plants a gain of five times, whatever the machine's speed.
PLANTED = f"""[
    {{name = "slow", x = 1, pressure.rate = 30}},
    {{name = '{MARKUP[:48]}', x = 10, pressure.rate = 150}},
]"""


@pytest.fixture(scope="module")
def swept(prepared):
    ended = prepared.run("run", "--json", *SWEEP, *settings(sweep__rounds=2, sweep__cases=PLANTED))
    assert ended.returncode == 0, ended.stderr
    ended.folder, ended.receipt = newest_run(prepared), json.loads(ended.stdout)
    return ended


@pytest.mark.timeout(900)
def test_a_planted_gain_is_found_confirmed_and_listed(prepared, swept):
    receipt, sweep = swept.receipt, swept.receipt["sweep"]
    assert [each["order"] for each in receipt["rounds"]] == [[0, 1], [1, 0]]
    assert [cell["windows"] for cell in sweep["cells"]] == [[1, 4], [2, 3]]
    assert (sweep["best"], sweep["confirmation"]["outcome"]) == (1, "b_faster")
    windows = [each.result for each in RunReceipt.of(receipt).windows]
    assert [each.restored for each in windows] == [True] + [False] * 23
    assert [each.open_loop.rate for each in windows] == [30, 150, 150, 30] * 6
    assert "Round 1 of 2 (slow) begins, with about 96 s left." in swept.stderr
    assert sweep["summary"] in swept.stderr
    assert_valid(prepared.root)
    _, run, slow, fast = prepared.tool("results", "list", swept.folder).stdout.splitlines()
    assert ("sweep" in run, slow.split()[0], "best" in fast) == (True, "slow", True)
    assert f"{sweep['cells'][0]['statement_qps']:,.0f}" in slow
    rows = json.loads(prepared.tool("results", "list", "--json", swept.folder).stdout)
    assert [row["cell"] for row in rows] == [0, 1, 1, 0, *[None] * 20]


@pytest.mark.timeout(900)
def test_the_guard_works_the_result_out_again(prepared, swept):
    root, run = Root(prepared.root), f"runs/{swept.folder.name}"
    document = json.loads(swept.stdout)

    def is_rejected(holder, key, value):
        intact, holder[key] = holder[key], value
        root.remember(run, RunReceipt.of(document))
        holder[key] = intact
        return judge_run(root, run).outcome == "rejected"

    sweep, first = document["sweep"], document["rounds"][0]
    assert not is_rejected(sweep, "best", sweep["best"])
    for field, (holder, key) in dict(numeric_fields(sweep)).items():
        assert is_rejected(holder, key, holder[key] + 1), field
    assert is_rejected(sweep, "confirmation", None)
    assert is_rejected(sweep["cells"][1], "durable", not sweep["cells"][1]["durable"])
    assert is_rejected(first, "order", [1, 0])
    assert is_rejected(document["pairs"][0], "ratio", 99)


@pytest.mark.timeout(900)
def test_its_report_leads_with_the_curve_and_fits_a_phone(swept, tmp_path):
    page = Page(swept.folder / "report.html")
    assert page.html.index('id="cells"') < page.html.index('id="pairs"')
    assert "Efficiency, %" in page.says("cells")
    assert MARKUP[:48] in page.says("cells")
    with chromium(tmp_path) as browser:
        assert verdict_of(browser, page.path).startswith("A gain of ")
        assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
        browser.resize(375)
        assert (browser.evaluate(CLIPPED), browser.evaluate(ILLEGIBLE)) == ([], [])


def test_the_rest_go_on_after_a_failed_cell_and_an_interrupt_keeps_them(prepared):
    cases = """[
        {name = "first", before = ["true"], analytics.sessions = 1},
        {name = "broken", before = ["false"]},
        {name = "odd", before = ["true"], queries.q = {sql = "SELECT 1 FROM absent", weight = 1}},
        {name = "fourth", before = ["true"]},
        {name = "endless", before = ["true"], pressure.duration = 600},
    ]"""
    more = settings(sweep__cases=cases, pressure__rate=100)
    with running(prepared, "run", *SWEEP, *more) as stage:
        stage.until(lambda now: now["window"] and now["window"]["duration_s"] == 600)
        stage.process.send_signal(signal.SIGINT)
        sweep = stage.receipt(130)["sweep"]
    assert [cell["windows"] for cell in sweep["cells"]] == [[1], [], [], [2], []]
    assert "ended with status 1" in sweep["cells"][1]["failure"]
    assert "absent" in sweep["cells"][2]["failure"]  # Its window never opened.
    assert (sweep["finished"], sweep["confirmation"]) == (False, None)
    page = Page(newest_run(prepared) / "report.html")
    assert "It measured 2 of its 5 cells. 2 cells failed: broken; odd." in page.says("verdict")
    assert "Analytic queries an hour" in page.says("cells")
    assert page.part("cells").count("<circle") == 5  # Throughput and p99 of two, and one's queries.
    prepared.passes("run", *settings(pressure__restore="true", pressure__rate=100))
