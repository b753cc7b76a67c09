"""The alert rules, on a real Prometheus. A run is scraped in the monitor's tests."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.deploy.prometheus import DASHBOARD, prometheus

EVERY_S, SAMPLES = 5, 25


def steady(value):
    return [value] * SAMPLES


def rising(step):
    return [step * n for n in range(SAMPLES)]


def lately(before, now):
    return [before] * (SAMPLES - 6) + [now] * 6


DOWN, STALLED, CPU = "front_ends_down{", "stalled{", "worker_cpu_max_cores{"
FENCED, MEASURING = 'workers{state="fenced",', 'window_phase{phase="measure",'
ERRORS = 'errors_total{family="trade_order",'
HEALTHY = {
    DOWN: steady(0),
    STALLED: steady(0),
    FENCED: steady(0),
    ERRORS: rising(1),
    'transactions_total{family="trade_order",': rising(5000),
    CPU: steady(0.5),
    MEASURING: steady(1),
}
FAULTS = {
    "TipocFrontEndDown": {DOWN: lately(0, 1)},
    "TipocStalled": {STALLED: lately(0, 1)},
    "TipocWorkerLost": {FENCED: lately(0, 1)},
    "TipocErrors": {ERRORS: rising(10)},
    "TipocDriverSaturated": {CPU: steady(0.99)},
}
HARMLESS = {
    "healthy": {},
    "busy outside the window": {CPU: steady(0.99), MEASURING: steady(0)},
    "briefly busy": {CPU: lately(0.5, 0.99)},
    "the next stage": {FENCED: lately(2, 0)},
}


@contextmanager
def history_until(end_s):
    """A target whose one answer holds two minutes of every case."""
    lines = [
        f'tipoc_{series}case="{case}"}} {value} {1000 * (end_s - EVERY_S * (SAMPLES - 1 - n))}\n'
        for case, changes in (FAULTS | HARMLESS).items()
        for series, values in (HEALTHY | changes).items()
        for n, value in enumerate(values)
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write("".join(lines).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.full
def test_each_alert_fires_on_its_own_fault_alone(tmp_path):
    end_s = int(time.time())

    def firing(rule):
        """The cases in which its expression has held for as long as the rule asks."""
        span = {"start": end_s - rule["duration"], "end": end_s, "step": EVERY_S}
        found = server.get("query_range", query=rule["query"], **span)["result"]
        return [x["metric"]["case"] for x in found if len(x["values"]) > rule["duration"] / EVERY_S]

    with history_until(end_s) as target, prometheus(tmp_path, target) as server:
        [group] = server.get("rules")["groups"]
        assert {x["name"]: firing(x) for x in group["rules"]} == {x: [x] for x in FAULTS}


def test_the_dashboards_panels_fill_its_grid_without_overlap():
    cells = [
        (at["x"] + across, at["y"] + down)
        for at in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for across in range(at["w"])
        for down in range(at["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
