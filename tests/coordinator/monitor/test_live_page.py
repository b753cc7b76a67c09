"""The live page in Chromium: a failover, a second attempt, phones and selected text."""

import json
import re
from contextlib import contextmanager

import pytest

from coordinator.evidence.events import Marked
from tests.coordinator.monitor.snapshots import scene, server_second, stage_on, window
from tests.coordinator.report.browser import CLIPPED
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.replication import as_root, catch_up, replicated
from tests.support.servers import free_port, url_of, wait_until
from tests.system.conftest import ONE_WORKER, SHORT_RUN

pytestmark = pytest.mark.full
SELECT_A_FIGURE = "getSelection().selectAllChildren(document.querySelector('#speed b'))"
SELECTED = "getSelection().toString()"


@contextmanager
def watching(browser, monitors, folder):
    """Yields a function that waits for a part of the page to match, and returns its text."""

    def until(part, pattern):
        script = f"document.querySelector('{part}')?.innerText ?? ''"
        return wait_until(lambda: re.search(pattern, browser.evaluate(script)), 120, pattern).string

    port = free_port()
    with monitors.start("--web", port, cwd=folder) as monitor:
        assert "The live page is at" in monitor.stderr.readline()
        browser.open(f"http://127.0.0.1:{port}/")
        yield until
        assert browser.heard()["console"] == []


def test_a_failover_is_shown_and_then_a_second_attempt_that_fails(browser, monitors, tmp_path):
    with replicated(tmp_path) as (primary, replica, endpoints):
        old, new = (each.address for each in endpoints)
        scenario = f"{SHORT_RUN}{ONE_WORKER}pressure.rate = 100\n"
        tipoc = Tipoc(tmp_path, f"{scenario}target.url = {json.dumps([*map(url_of, endpoints)])}")
        tipoc.passes("init")
        tipoc.passes("prepare")
        with watching(browser, monitors, tmp_path) as until:
            with running(tipoc, "run", *settings(pressure__duration=OPEN_ENDED)) as stage:
                stage.until_second(1)
                as_root(primary, "SET GLOBAL read_only = 1")
                assert "8 customer sessions" in until("#verdict.fail", rf"Outage[\s\S]*{old}")
                until("#charts", r"\boutage\b")
                catch_up(primary, replica)
                as_root(replica, "STOP SLAVE", "SET GLOBAL read_only = 0")
                assert f"{old} is unreachable" in until("#marks", f"writes now go to {new}")
                until("#marks", f"the outage of {old} is over")
                until("#verdict", "Measuring")
                stage.until_working()
                stage.finish().receipt()
            verdict = until("#verdict.pass", r"The run stage passed, finished early, .*outage")
            assert f"The work moved from {old} to {new}. 0 of " in verdict
            assert re.search(r"Run 0001 of trial, in attempt-0001, ended at \d{4}-", verdict)
            browser.resize(375)
            assert browser.evaluate(CLIPPED) == []

            tipoc.passes("cleanup")
            tipoc.scenario.write_text(f'{scenario}target.url = "{url_of(endpoints[1])}"')
            tipoc.passes("init")
            until("#verdict", "in attempt-0002")
            tipoc.passes("prepare")
            until("#verdict", "The prepare stage passed")
            assert "under way" not in until("#steps", "Baseline")
            assert tipoc.run("run", *settings(pressure__min_statement_qps=10**9)).returncode == 1
            until("#verdict.fail", r"The run stage failed[\s\S]*Run 0001 of trial, in attempt-0002")
            assert browser.evaluate("document.querySelectorAll('rect.outage').length") == 0


def test_tables_fit_a_phone_and_selected_text_stays_until_the_stage_changes(
    browser, monitors, tmp_path
):
    root = tmp_path / "runs/trial/attempt-0001"
    (root / "data").mkdir(parents=True)
    (root / "manifest.json").touch()
    with scene(tmp_path) as fleet:
        fleet.join("driver-17.benchmarks.example.test")
        fleet.server.journal.recent.append(Marked(3, "x" * 80, at_s=42))
        servers = [server_second(address=f"database-{n}.example.test:3306") for n in range(3)]
        snapshot = fleet.snapshot(window=window(servers=servers), at_s=90)
    with stage_on(root, snapshot), watching(browser, monitors, tmp_path) as until:
        until("#workers", "driver-17")
        for width in (1366, 375, 320):
            browser.resize(width)
            assert browser.evaluate(CLIPPED) == [], width

        def stays_selected():
            """A look that times out changes the verdict, which rightly ends the selection."""
            browser.evaluate(SELECT_A_FIGURE)
            selected = browser.evaluate(SELECTED)
            snapshot["window"]["seconds"][-1]["transactions"] += 1
            snapshot["window"]["concurrency"] += 1
            until("#verdict", f"{snapshot['window']['concurrency']} customer sessions")
            return selected and browser.evaluate(SELECTED) == selected

        assert any(stays_selected() for _ in range(5))
        snapshot["window"]["seconds"][-1]["transactions"], snapshot["run"] = 777, "0002"
        until("#speed", "777")
