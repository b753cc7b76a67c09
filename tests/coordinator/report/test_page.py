import re

import pytest

from coordinator.evidence.codec import document_of
from coordinator.evidence.files import read_json, sha256_of, write_json
from coordinator.report import formats
from coordinator.report.charts import time_charts
from coordinator.report.charts.timeline import MOST_POINTS, timeline_of
from coordinator.report.evidence import read_evidence
from coordinator.report.page import write_report
from tests.coordinator.guard.evidence import with_failure
from tests.coordinator.report.runs import MARKUP, NAME, Page
from tests.support.cli import REPORT_FAULT
from tests.support.conditions import having
from tests.support.fleets import newest_run

PLATEAU = {1: 1000, 2: 1900, 4: 3000, 8: 2950}


@pytest.mark.full
def test_a_real_run_writes_its_report_quietly_and_names_it_last(real):
    page, receipt = Page(real.first_run / "report.html"), read_json(real.first_run / "receipt.json")
    assert re.search(r"^Report: .*runs/0001/report.html$", real.ended.stderr, re.MULTILINE)
    assert "Warning" not in real.ended.stderr
    assert page.text.index("Passed") < page.text.index("Trial world") < page.text.index("Over time")
    for said in (
        NAME,
        "not an audited TPC result",
        "probabilistic evidence",
        receipt["server"]["version"],
        f"{formats.figure(receipt['throughput']['statement_qps'])} statements a second",
        sha256_of(real.first_run / "receipt.json"),
        *receipt["workload_profile"]["hot_set"],
        *(check["name"] for check in receipt["audit"]),
    ):
        assert said in page.text
    assert not re.search("tpsE|certified|Evolved world", page.text)
    assert page.html.count('class="chart"') == 5 + (real.first_run / "hosts.csv").exists()
    order = receipt["transactions"]["trade_order"]
    latencies = (order["latency_ms"][name] for name in ("p50", "p90", "p95", "p99", "p999"))
    cells = [formats.whole(order["count"]), *map(formats.figure, latencies)]
    assert f"Trade-Order {' '.join(cells)}" in page.says("transactions")


def test_every_trouble_is_said_once_at_the_top_and_marked_in_time(run):
    run.receipt |= {"evolved": True, "earlier_windows": 2}
    run.troubled().warned("Something else is odd.")
    page = run.page()
    cautions = page.says("cautions")
    for said in ("97% of a core", "400 were dropped", "unreachable", "Lost w1", "else is odd"):
        assert cautions.count(said) == 1, said
    assert "2 earlier windows" in cautions
    assert "1 at 0.5 s Worker w1 was lost: silent 2 at 1.2 s db:4000" in page.says("timeline")
    _, *panels = page.part("timeline").split('<svg class="plot"')
    assert [panel.count('<line class="mark fault"') for panel in panels] == [2, 2]
    assert [panel.count('<rect class="outage"') for panel in panels] == [1, 1]


def test_a_failed_run_gives_its_reasons_and_no_headline_figure(run):
    run.receipt |= with_failure("Audit check account_cash failed.")
    run.receipt["audit"][-1] |= {"name": "spoiled", "passed": False, "detail": "Account 7 is off."}
    page = run.page()
    assert re.fullmatch("Failed .*not a valid result.* account_cash failed.", page.says("verdict"))
    assert 'class="tiles"' not in page.html
    assert "Check Result Detail spoiled failed Account 7 is off." in page.says("audit")


def test_a_window_that_never_began_has_no_figures(run):
    receipt = run.receipt
    receipt |= with_failure("No session opened.") | {"audit": [], "workers": []}
    receipt["throughput"] |= {"executed_statement_count": 0, "statement_qps": 0}
    receipt["temporal_closeout"] |= {"complete": False, "rules": []}
    run.rows = []
    page = run.page()
    assert "has no figures. No session opened." in page.says("verdict")
    assert "No window was audited" in page.says("audit")
    assert "<svg" not in page.html


def test_a_run_that_ended_before_it_had_a_plan_has_a_report(run):
    header = ("format_version", "attempt_id", "name", "build", "started_at", "ended_at")
    header += ("stage", "previous", "files")
    receipt = {key: run.receipt[key] for key in header} | with_failure("Gone.")
    for path in run.folder.iterdir():
        path.unlink()
    write_json(run.folder / "receipt.json", receipt)
    write_report(read_evidence(run.folder), run.folder)
    page = Page(run.folder / "report.html")
    assert re.fullmatch("Failed No second was measured.* Gone.", page.says("verdict"))
    assert f"{run.receipt['server']['version']}, as seen at init" in page.text


def test_only_an_observed_ceiling_is_drawn_as_one(run):
    page = run.stepped("ceiling", PLATEAU).page()
    assert page.says("verdict").startswith("Ceiling observed The ceiling is 3,000 statements/s")
    assert "ceiling, 3,000" in page.says("steps")
    assert "step 3, 4 sessions" in page.says("transactions")

    run.receipt["steps"][2]["driver"] |= {"saturated": True, "reasons": ["w1 was busy."]}
    page = run.judged().page()
    assert page.says("verdict").startswith("No ceiling observed")
    assert "In step 3: The driver may have set the pace" in page.says("cautions")
    assert "ceiling, " not in page.says("steps")
    assert 'class="tiles"' not in page.html


def test_a_ramp_is_labelled_as_evolving_and_never_drawn_as_a_ceiling(run):
    page = run.stepped("ramp", PLATEAU).page()
    assert all("volving world" in page.says(part) for part in ("verdict", "cautions", "steps"))
    assert "ceiling" not in page.says("steps").lower()


@pytest.mark.full
def test_a_comparison_opens_with_its_verdict_and_keeps_its_failed_pairs(run):
    page = run.compared(gain=1.2).page()
    assert page.says("verdict").startswith("B is faster B is 20.0% faster than A. B's throughput")

    pairs = run.receipt["pairs"]
    before = {"exit_status": 1, "seconds": 0.1, "problem": "It broke."}
    pairs[2]["b"] = {"concurrency": 8, "restored": False, "before": before} | with_failure(
        "It broke."
    )
    pairs[9]["b"]["conditions"]["variables"]["sync_binlog"] = "77"
    pairs[9]["b"]["server"] |= {"version": "99.1", "description": "99.1, upgraded"}
    page = run.judged().page()
    assert re.match("Too few .*Trial B of pair 3 is not valid. It broke.", page.says("verdict"))
    assert f"3 not valid AB 1,003 {formats.MISSING} {formats.MISSING}" in page.says("pairs")
    rows = r"Condition A B sync_binlog \d \d or 77 version \S+ \S+ or 99.1$"
    assert re.search(rows, page.says("pairs"))
    assert "; 99.1, upgraded " in page.text.partition("World")[0]


@pytest.mark.parametrize("pairs", [0, 1])
def test_an_interrupted_comparison_shows_what_it_had(run, pairs):
    run.compared(gain=2, pairs=pairs).receipt |= with_failure("Ended.", status="interrupted")
    for pair in run.receipt["pairs"]:
        pair["b"] = None
    page = run.judged().page()
    assert page.says("verdict").startswith("Interrupted It has 0 valid pairs of 10")
    assert page.says("pairs").count("unfinished") == pairs


def test_axes_start_at_zero_however_flat_the_figures(run):
    page = run.lasting(60).page()
    assert "Statements a second 0 250 500 750 1,000 1,250 " in page.says("timeline")
    assert "Latency, ms p50 p99 slowest 0 2 4 6 8 10 " in page.says("timeline")


def test_a_stall_is_shaded_at_its_seconds_under_the_throughput_and_the_servers_figures(run):
    run.lasting(100).receipt["stalls"] = [{"second": 40, "seconds": 3}]
    page = run.page()
    for part in ("timeline", "causes"):
        shades = re.findall(r'<rect class="stall" x="(.*?)%".*? width="(.*?)%"', page.part(part))
        assert shades == [("40.0", "3.0")] * page.part(part).count('class="plot"') != []


@pytest.mark.full
def test_a_long_run_of_a_large_fleet_stays_small_and_hides_no_stall(run):
    run.lasting(8 * 3600).rows[12_345] |= {"statements": 3, "max_ms": 4321, "outage": 1}
    worker = run.receipt["workers"][0] | {"cpu_share": 0.2, "lag_share": 0, "lease_wait_share": 0}
    run.receipt["workers"] = [worker | {"id": f"w{n}", "lost": n == 333} for n in range(500)]
    run.receipt["workers"][444]["cpu_share"] = 0.99
    left = {"event": "worker_left", "worker": "w1"}
    run.receipt["leases"]["events"] = [left | {"second": n * 9} for n in range(3000)]
    page = run.page()
    assert len(page.html) < 250_000
    assert re.search("500 workers.*w333 lost.*w444", page.says("workers"))
    assert "first of 3,000 events" in page.says("timeline")
    line = timeline_of(read_evidence(run.folder))
    ((_, points),) = line.windows
    assert len(points) <= MOST_POINTS
    (stall,) = [point for point in points if point.outage]
    assert stall.start_s <= 12_345 < stall.end_s
    assert (stall.lowest_qps, stall.max_ms) == (3, 4321)
    speed, latency = time_charts.speed(line).panels
    assert min(qps for each in speed.lines for _, qps in each.runs[0]) == 3
    assert latency.y.high > 4321


def test_a_comparison_lists_every_condition_that_differs(run):
    run.compared(gain=1)
    a, b = having(aria_only="1"), having("pressure.observe=false", tmp_table_size="2")
    for pair in run.receipt["pairs"]:
        for side, window in (("a", a), ("b", b)):
            pair[side]["conditions"] = document_of(window.conditions)
    assert (
        run.page()
        .says("pairs")
        .endswith(
            "Condition A B pressure.observe true false tmp_table_size 1 2 "
            "1 variable that only one side has Condition A B aria_only 1 not set"
        )
    )
    run.receipt["pairs"][0]["a"]["conditions"] = None
    assert "not known to be alike: most scenario keys" in run.page().says("pairs")


def test_a_last_part_second_is_no_dip(run):
    run.lasting(3).receipt["throughput"]["elapsed_seconds"] = 2.25
    run.rows[2]["statements"] = 250
    run.page()
    ((_, points),) = timeline_of(read_evidence(run.folder)).windows
    assert [(x.end_s, x.mean_qps) for x in points] == [(1, 1000), (2, 1000), (2.25, 1000)]


def test_markup_stays_text_and_a_commands_arguments_stay_out(run):
    run.compared(gain=1).warned(MARKUP).receipt["name"] = MARKUP
    variant = {"before": [MARKUP, "-pUnknown2us"], "overrides": {MARKUP: MARKUP}}
    run.plan["scenario"]["compare"]["a"] |= variant
    for pair in run.receipt["pairs"]:
        for side, value in (("a", MARKUP), ("b", "other")):
            server = pair[side]["server"]
            pair[side]["server"] = server | {"variables": server["variables"] | {MARKUP: value}}
        pair["a"]["workers"][0]["host"] = MARKUP
    page = run.page()
    assert not re.search("<script|<img", page.html)
    assert page.text.count(MARKUP) >= 8
    assert "Unknown2us" not in page.html


@pytest.mark.full
def test_a_fault_in_the_report_leaves_the_verdict_and_the_receipt(real, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import jinja2\ndel jinja2.Template.render")
    monkeypatch.setitem(real.env, "PYTHONPATH", f"{tmp_path}:{real.env['PYTHONPATH']}")
    with real.start("run", "--set", "pressure.duration=1") as process:
        stderr = process.communicate()[1]
    folder = newest_run(real)
    assert process.returncode == 0, stderr
    assert REPORT_FAULT in stderr
    assert "Report:" not in stderr
    assert read_json(folder / "receipt.json")["status"] == "pass"
    assert not (folder / "report.html").exists()


@pytest.mark.parametrize(
    ("value", "shown"),
    [(None, formats.MISSING), (0, "0"), (0.0123, "0.012"), (9.5, "9.50"), (1234567.8, "1,234,568")],
)
def test_figures(value, shown):
    assert formats.figure(value) == shown
