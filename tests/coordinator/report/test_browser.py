"""Each kind of report in headless Chromium, and proof that the check can object."""

import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.coordinator.guard.evidence import with_failure
from tests.coordinator.report.browser import chromium
from tests.coordinator.report.runs import MARKUP, NAME
from tests.support.fleets import newest_run, running, settings

pytestmark = pytest.mark.full
QUIET = {"console": [], "requests": []}
HEADING = "document.querySelector('h1').textContent"
VERDICT = "document.querySelector('#verdict h2').textContent"
# The texts of charts that are small, lie off the page, or cover another.
ILLEGIBLE = """(() => {
  const boxes = [...document.querySelectorAll(".chart text")]
    .map(text => [text.textContent, text.getBoundingClientRect()]).filter(([, box]) => box.width);
  const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
    && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return boxes.filter(([, box]) => box.height < 11 || box.left < 0 || box.right > innerWidth
    || boxes.some(([, other]) => meet(box, other))).map(([words]) => words);
})()"""
NARROWEST_PLOT = "Math.min(...[...document.querySelectorAll('.plot')].map(x => x.clientWidth))"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as opened:
        yield opened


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


def verdict_of(browser, path):
    assert browser.open(path) == QUIET
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return browser.evaluate(VERDICT)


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
        stage.until_second(0)
        stage.process.send_signal(signal.SIGINT)
        stage.receipt(130)
    assert verdict_of(browser, newest_run(real) / "report.html") == "Interrupted"


def test_a_troubled_run_that_failed_opens_quietly(browser, run):
    run.troubled().receipt |= with_failure("Too slow.")
    assert verdict_of(browser, run.page().path) == "Failed, with an outage of 0.7 s"


def test_a_comparison_opens_quietly_and_a_name_full_of_markup_stays_text(browser, run):
    run.compared(gain=1.2).receipt["name"] = MARKUP
    assert verdict_of(browser, run.page().path) == "B is faster"
    assert browser.evaluate(HEADING) == MARKUP
    assert browser.evaluate("document.title").startswith(MARKUP)
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0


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
