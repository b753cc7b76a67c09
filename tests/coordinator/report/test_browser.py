"""Each kind of report in headless Chromium, and proof that the check can object."""

import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from coordinator.analysis.comparison.outcome import judge_comparison
from coordinator.evidence.experiments import ComparedSide, ServerComparison, TrialRun
from coordinator.report.causes import costly_statements
from coordinator.report.comparison import draw_comparison
from coordinator.report.evidence import read_evidence
from coordinator.scenario.model import SideNames
from tests.coordinator.guard.evidence import with_failure
from tests.coordinator.report.browser import CLIPPED, ILLEGIBLE, verdict_of
from tests.coordinator.report.runs import MARKUP, NAME, Page
from tests.support.fleets import newest_run, running, settings

pytestmark = pytest.mark.full
HEADING = "document.querySelector('h1').textContent"
NARROWEST_PLOT = "Math.min(...[...document.querySelectorAll('.plot')].map(x => x.clientWidth))"


@pytest.fixture
def web_server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.image = [], f"http://127.0.0.1:{server.server_port}/image.png"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_fixed_run_opens_quietly_under_its_own_name(browser, real):
    assert verdict_of(browser, real.first_run / "report.html") == "Passed"
    assert browser.evaluate(HEADING) == NAME


@pytest.mark.parametrize(
    ("mode", "verdict"), [("ceiling", "(No c|C)eiling observed"), ("ramp", "Passed, on an evolv.*")]
)
def test_real_steps_open_quietly(browser, real, mode, verdict):
    real.passes("run", *settings(pressure__mode=mode, pressure__steps="[1, 2]"))
    assert re.fullmatch(verdict, verdict_of(browser, newest_run(real) / "report.html"))


def test_an_interrupted_run_opens_quietly(browser, real):
    with running(real, "run", *settings(pressure__duration=120)) as stage:
        stage.until_second(5.5)  # Midway between two reports of the timing samples.
        stage.until_measured("trade_status", 100)
        stage.process.send_signal(signal.SIGINT)
        receipt = stage.receipt(130)
    page, speed = Page(newest_run(real) / "report.html"), receipt["throughput"]
    assert verdict_of(browser, page.path).startswith("Interrupted")
    assert f"{speed['elapsed_seconds']:g} s measured of the 120 s planned" in page.text
    counted = sum(each["count"] for each in receipt["statements"] if each["id"] != "COMMIT")
    # These also hold the statements of the transactions under way.
    assert counted == pytest.approx(speed["executed_statement_count"], rel=0.02, abs=400)
    assert (
        f"/* tipoc:{next(x['id'] for x in receipt['statements'] if '.' in x['id'])} */" in page.text
    )
    assert "no count from the server: the window was cut short" in page.text
    assert "No plan: The window was cut short" in page.text


def test_a_troubled_run_that_failed_opens_quietly(browser, run):
    run.troubled().receipt |= with_failure("Too slow.")
    assert verdict_of(browser, run.page().path) == "Failed, with an outage of 0.7 s"


def test_a_comparison_opens_quietly_and_a_name_full_of_markup_stays_text(browser, run):
    run.compared(gain=1.2).receipt["name"] = MARKUP
    assert verdict_of(browser, run.page().path) == "B is faster"
    assert browser.evaluate(HEADING) == MARKUP
    assert browser.evaluate("document.title").startswith(MARKUP)
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0


@pytest.mark.parametrize("width", [1366, 375])
def test_the_first_screen_has_the_verdict_the_figures_and_the_cause(browser, run, width):
    run.plan["scenario"] |= {"label": "pool 8G", "note": "A line of a note.\n" * 40}
    run.receipt["diagnosis"] = [{"code": "server_cpu", "text": "The server was busy. " * 8}]
    run.receipt |= with_failure("Wrong.")
    run.receipt["failures"] = [f"Check {n} found rows that are wrong." for n in range(9)]
    browser.open(run.page().path)
    browser.resize(width)
    assert (
        0
        < browser.evaluate("document.querySelector('#main-cause').getBoundingClientRect().bottom")
        < 660
    )
    assert "transactions and" in browser.evaluate("document.querySelector('#figures').innerText")
    assert "Check 8 found" in browser.evaluate("document.querySelector('#reasons').innerText")


def test_a_printed_report_has_the_sql_and_the_plans_in_whole_words(browser, real):
    browser.open(real.first_run / "report.html")
    printed, evidence = browser.printed(), read_evidence(real.first_run)
    names = set(re.findall(r"\w+", " ".join(printed)))
    plans = [x.plan for x in costly_statements(evidence, evidence.windows[0].result) if x.plan]
    assert any(plan.steps for plan in plans)
    for plan in plans:
        assert f"tipoc:{plan.id}" in printed
        cells = [*plan.columns, *(cell or "" for step in plan.steps for cell in step)]
        assert set(re.findall(r"\w+", " ".join(cells))) <= names


def test_two_servers_with_long_names_fit_print_and_link_to_their_trials(browser, run, tmp_path):
    run.compared(gain=1.2).page()
    evidence, names = read_evidence(run.folder), SideNames("a" * 40, "b" * 40)
    pairs, header = evidence.receipt.result.pairs, evidence.receipt.header
    plain = {"label": "", "note": "", "scenario_file": str(tmp_path / "a.toml"), "attempt_id": "0"}
    a, b = (ComparedSide(name=x, attempt_root=str(tmp_path), **plain) for x in names)
    trial = TrialRun(pair=1, side="A", run=str(run.folder), status="pass", receipt_sha256="0" * 64)
    result = ServerComparison(
        **{key: getattr(header, key) for key in ("status", "build", "started_at", "ended_at")},
        a=a,
        b=b,
        world=evidence.attempt.world,
        restore=False,
        pairs=pairs,
        comparison=judge_comparison(pairs, 10, 0, names),
        runs=[trial],
        differing_conditions=[],
    )
    (out := tmp_path / "comparisons/0001").mkdir(parents=True)
    (out / "report.html").write_text(html := draw_comparison(result, out))
    assert tmp_path.name not in html
    assert verdict_of(browser, out / "report.html") == f"{names.b} is faster"
    assert browser.evaluate("document.links[0].href") == (run.folder / "report.html").as_uri()
    statement = next(x.id for x in pairs[0].a.window.statements if "." in x.id)
    assert {statement, f"{pairs[-1].b.window.qps:,.0f}"} <= set(browser.printed())
    for width in (1366, 760, 375):
        browser.resize(width)
        assert browser.evaluate(CLIPPED) == [], width


def ranked(run):
    buckets = [(1, 1), (2, 10), (11, 100), (101, 1000), (1001, 10_000)]
    shares = {"picks": 20, "share": 0.2, "declared": 0.21}
    ranks = [{"first_rank": first, "last_rank": last, **shares} for first, last in buckets]
    profile = run.receipt["workload_profile"]
    profile |= {"hot_set_size": 0, "hot_set": [], "skew": {"theta": 0.9}}
    picks = profile["observed"]["dimensions"]["security"] | {"ranks": ranks}
    profile["observed"]["dimensions"] = {"ticker_security": picks}
    return run


@pytest.mark.parametrize(
    "change",
    [
        lambda run: run.lasting(8 * 3600).troubled(),
        lambda run: run.stepped("ceiling", {2**n: 150_000 + n for n in range(13)}),
        lambda run: run.stepped("ramp", {100 * n: 1000 for n in range(1, 30)}),
        lambda run: run.compared(gain=1.2),
        ranked,
    ],
    ids=["long", "ceiling", "ramp", "compare", "zipf"],
)
def test_charts_are_legible_at_any_width(browser, run, change):
    browser.open(change(run).page().path)
    for width in (1366, 760, 375, 320):
        browser.resize(width)
        assert browser.evaluate(ILLEGIBLE) == [], width
        assert browser.evaluate(NARROWEST_PLOT) > width / 3
        assert width == 320 or browser.evaluate(CLIPPED) == [], width


def test_the_check_objects_to_crowded_labels(browser, run):
    browser.open(run.compared(gain=1.2).page().path)
    browser.resize(375)
    browser.evaluate("document.querySelectorAll('.label').forEach(x => x.classList.add('narrow'))")
    assert "10A" in browser.evaluate(ILLEGIBLE)


def spoiled(real, folder, markup, policy):
    html = (real.first_run / "report.html").read_text().replace("<body>", f"<body>{markup}")
    if not policy:
        html = re.sub('<meta http-equiv="Content-Security-Policy".*', "", html)
    (folder / "spoiled.html").write_text(html)
    return folder / "spoiled.html"


def test_the_check_objects_to_a_broken_script(browser, real, tmp_path):
    seen = browser.open(spoiled(real, tmp_path, "<script>noSuchCall()</script>", policy=False))
    assert "noSuchCall is not defined" in seen["console"][0]


def test_the_check_objects_to_a_fetched_image(browser, real, tmp_path, web_server):
    seen = browser.open(spoiled(real, tmp_path, f'<img src="{web_server.image}">', policy=False))
    assert seen["requests"] == [web_server.image]
    assert web_server.asked == ["/image.png"]


def test_the_policy_keeps_even_a_spoiled_report_off_the_network(
    browser, real, tmp_path, web_server
):
    markup = f'<img src="{web_server.image}"><script>fetch("{web_server.image}")</script>'
    seen = browser.open(spoiled(real, tmp_path, markup, policy=True))
    assert sum("Content Security Policy" in line for line in seen["console"]) >= 2
    assert web_server.asked == []
