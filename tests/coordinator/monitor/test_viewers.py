"""Real runs, as Chromium and Prometheus see them."""

import math
import os
import re
import signal
from bisect import bisect_left
from contextlib import ExitStack, closing, suppress
from unittest.mock import patch

import pytest

from coordinator.evidence.snapshot import LATENCY_BOUNDS_S
from coordinator.fleet.listeners import Listeners
from shared.protocol.keys import ListenerKind
from shared.protocol.messages import View, Watch
from tests.coordinator.monitor.conftest import MONITOR_KEY
from tests.coordinator.monitor.snapshots import HOSTILE, scene, window
from tests.coordinator.report.browser import chromium
from tests.deploy.prometheus import DASHBOARD, dashboard_queries, prometheus
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.servers import free_port, wait_until
from tests.system.conftest import prepared_on

pytestmark = pytest.mark.full
UNTIL_FINISHED = settings(pressure__duration=OPEN_ENDED, pressure__rate=200)


@pytest.fixture(scope="module")
def world(mariadb, tmp_path_factory):
    more = "fleet.local_workers = 2"
    return prepared_on(tmp_path_factory.mktemp("viewed"), mariadb.unused_database(), more)


def test_chromium_follows_a_killed_worker_a_stalled_server_and_the_next_run(
    world, mariadb, monitors, tmp_path
):
    def until(part, pattern):
        script = f"document.querySelector('{part}')?.innerText ?? ''"
        return wait_until(lambda: re.search(pattern, browser.evaluate(script)), 90, pattern)

    def count(selector):
        return browser.evaluate(f"document.querySelectorAll('{selector}').length")

    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    with ExitStack() as stack:
        monitor = stack.enter_context(monitors.start("--attempt-root", world.root, "--web", port))
        assert url in monitor.stderr.readline()
        browser = stack.enter_context(chromium(tmp_path / "profile"))
        browser.open(url)
        until("#verdict", "Waiting for a stage")
        with running(world, "run", *UNTIL_FINISHED) as stage:
            until("#speed", r"[1-9][\d,]*\s+statements a second")
            until("#server", "Rows read a second")
            until("#leases", "mee_shard")
            os.kill(stage.until_second(0)["workers"][0]["pid"], signal.SIGKILL)
            until("#workers", r"w1\s+fenced")
            until("#marks", "w1 expelled: its process ended")
            mariadb.process.send_signal(signal.SIGSTOP)
            try:
                until("#verdict", "Stalled")
                until("#findings", "A stall of")
            finally:
                mariadb.process.send_signal(signal.SIGCONT)
            stage.until_working()
            stage.finish().receipt()
        until("#verdict", "The run stage passed")
        until("#findings", "Lost w1")
        assert count("rect.stall") >= 2  # On both charts.
        assert count(".plot .mark.fault") >= 2
        for width in (1366, 375):
            browser.resize(width)
            assert browser.evaluate("document.documentElement.scrollWidth") <= width

        with running(world, "run", *UNTIL_FINISHED) as stage:
            until("#heading", "Run 0002")
            assert count("rect.stall, .mark.fault") == 0
            stage.until_second(0)
            stage.finish().receipt()
        heard = browser.heard()
        assert heard["console"] == []
        assert set(heard["requests"]) == {f"{url}live.css", f"{url}live.js"}

        assert not browser.evaluate("document.getElementById('cut-off').checkVisibility()")
        monitor.kill()
        shown = "document.getElementById('cut-off').checkVisibility()"
        wait_until(lambda: browser.evaluate(shown), what="the page to miss its monitor")


def test_a_hostile_name_stays_text_in_chromium(monitors, tmp_path):
    """The name comes by a refresh, from a coordinator that has not checked it."""
    address, port = f"tcp://127.0.0.1:{free_port()}", free_port()
    with ExitStack() as stack:
        monitor = stack.enter_context(monitors.start("--connect", address, "--web", port))
        monitor.stderr.readline()
        browser = stack.enter_context(chromium(tmp_path / "profile"))
        browser.open(f"http://127.0.0.1:{port}/")
        fleet = stack.enter_context(scene(tmp_path, name=HOSTILE))
        listeners = stack.enter_context(closing(Listeners()))
        stack.enter_context(patch.dict(os.environ, TIPOC_MONITOR_KEY=MONITOR_KEY))
        snapshot = fleet.typed_snapshot(window=window())
        listeners.listen(address, ListenerKind.MONITOR, Watch, lambda _: View(snapshot))

        def is_shown():
            for socket in listeners.wait(0.1):
                listeners.answer(socket, lambda: None)
            return browser.evaluate("document.querySelector('h1').textContent") == HOSTILE

        wait_until(is_shown, what="the name")
        assert browser.evaluate("document.title") == f"{HOSTILE}: tipoc live"
        assert browser.evaluate("document.querySelectorAll('img, body script').length") == 0
        assert browser.heard()["console"] == []


def test_prometheus_answers_the_dashboard_and_has_the_receipts_p99(world, tmp_path):
    target, queries = f"127.0.0.1:{free_port()}", dashboard_queries()
    buckets = "last_over_time(tipoc_transaction_duration_seconds_bucket[5m])"
    shown = next(query for query in queries if "[5m]" in query)

    def await_answers(asked):
        """A scrape that times out hides every series until the next one."""

        def all_answered():
            asked[:] = [x for x in asked if all(map(math.isnan, server.values(x).values()))]
            return not asked

        with suppress(AssertionError):
            wait_until(all_answered)
        assert asked == []

    with prometheus(tmp_path, target) as server:
        options = settings(
            pressure__mode="manual", pressure__warmup=1, fleet__metrics_listen=target
        )
        with running(world, "run", *options, *UNTIL_FINISHED) as stage:
            stage.until_measured("trade_status", 200)
            await_answers(list(queries))
            for variable in DASHBOARD["templating"]["list"][1:]:
                metric, label = re.findall(r"\w+", variable["query"])[1:]
                assert server.get(f"label/{label}/values", **{"match[]": metric})
            [group] = server.get("rules")["groups"]
            assert {rule["health"] for rule in group["rules"]} == {"ok"}
            await_answers(re.findall(r"tipoc_\w+", " ".join(x["query"] for x in group["rules"])))
            # So that the last scrape misses no slow transaction.
            stage.steer("pause")
            measured = stage.until_idle()["window"]["measured"]
            done = sum(each["count"] for each in measured.values())
            wait_until(lambda: sum(server.values("tipoc_transactions_total").values()) >= done)
            receipt = stage.finish().receipt()
        p99_s = server.values(f"histogram_quantile(0.99, {buckets})")
        [p99_s["all"]] = server.values(shown).values()
    stated = receipt["transactions"] | {"all": receipt["all_transactions"]}
    stated_ms = {kind: x["latency_ms"]["p99"] for kind, x in stated.items() if x["count"] >= 100}
    assert len(stated_ms) > 1
    for kind, ms in stated_ms.items():
        ours, theirs = (bisect_left(LATENCY_BOUNDS_S, x) for x in (ms / 1000, p99_s[kind]))
        print(kind, ms, 1000 * p99_s[kind])
        assert abs(ours - theirs) <= 1, kind
