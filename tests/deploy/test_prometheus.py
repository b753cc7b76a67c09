"""The alert rules, judged by Prometheus's own tool. A run is scraped in the monitor's tests."""

import json
import subprocess

import pytest
import yaml

from tests.deploy.prometheus import DASHBOARD, SHIPPED
from tests.support.servers import TOOLS

RULES = yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"][0]["rules"]
FENCED, MEASURING = 'tipoc_workers{state="fenced"}', 'tipoc_window_phase{phase="measure"}'
# A sample every 5 s, for two minutes.
HEALTHY = {
    "tipoc_front_ends_down": "0+0x24",
    "tipoc_stalled": "0+0x24",
    FENCED: "0+0x24",
    'tipoc_errors_total{family="trade_order"}': "0+1x24",
    'tipoc_transactions_total{family="trade_order"}': "0+5000x24",
    "tipoc_worker_cpu_max_cores": "0.5+0x24",
    MEASURING: "1+0x24",
}
FAULTS = {
    "TipocFrontEndDown": {"tipoc_front_ends_down": "0+0x18 1+0x5"},
    "TipocStalled": {"tipoc_stalled": "0+0x18 1+0x5"},
    "TipocWorkerLost": {FENCED: "0+0x18 1+0x5"},
    "TipocErrors": {'tipoc_errors_total{family="trade_order"}': "0+10x24"},
    "TipocDriverSaturated": {"tipoc_worker_cpu_max_cores": "0.99+0x24"},
}
HARMLESS = [
    {},
    {"tipoc_worker_cpu_max_cores": "0.99+0x24", MEASURING: "0+0x24"},
    {FENCED: "2+0x18 0+0x5"},  # The next stage has begun.
]


def case(changes, alert=None):
    firing = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "2m"}
    firing["exp_samples"] = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    series = [{"series": name, "values": x} for name, x in (HEALTHY | changes).items()]
    return {"interval": "5s", "input_series": series, "promql_expr_test": [firing]}


@pytest.mark.full
def test_each_alert_fires_on_its_own_fault_alone(tmp_path):
    assert [rule["alert"] for rule in RULES] == list(FAULTS)
    cases = [*map(case, HARMLESS), *(case(changes, alert) for alert, changes in FAULTS.items())]
    rules = {"rule_files": [str(SHIPPED / "alerts.yml")], "evaluation_interval": "5s"}
    (tmp_path / "cases.yml").write_text(json.dumps(rules | {"tests": cases}))
    command = [TOOLS / "promtool", "test", "rules", tmp_path / "cases.yml"]
    judged = subprocess.run(command, capture_output=True, text=True)
    assert judged.returncode == 0, judged.stdout + judged.stderr


def test_the_dashboards_panels_fill_its_grid_without_overlap():
    cells = [
        (at["x"] + across, at["y"] + down)
        for at in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for across in range(at["w"])
        for down in range(at["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
