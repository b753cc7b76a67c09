"""A real Prometheus with the shipped configuration, and the dashboard's queries."""

import json
import shutil
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.support.servers import ROOT, TOOLS, free_port, wait_until

SHIPPED = ROOT / "deploy/prometheus"
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
_VARIABLES = {"$instance": ".*", "$family": ".*", "$__rate_interval": "20s"}


def dashboard_queries():
    """As Grafana sends them, with All chosen."""
    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    queries = [each["expr"] for each in (*targets, *DASHBOARD["annotations"]["list"])]
    for name, value in _VARIABLES.items():
        queries = [query.replace(name, value) for query in queries]
    return queries


class Prometheus:
    def __init__(self, address):
        self._address = address

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}"
        with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
            return json.load(reply)["data"]

    def values(self, query):
        """By the series' transaction type, or else by all its labels."""
        found = self.get("query", query=query)["result"]
        return {x["metric"].get("family", str(x["metric"])): float(x["value"][1]) for x in found}

    def is_scraping(self):
        with suppress(OSError):
            return self.values("up")
        return False


@contextmanager
def prometheus(folder, target):
    """Only the target's address differs from what is shipped, and it is scraped more often."""
    config = shutil.copytree(SHIPPED, folder / "prometheus") / "prometheus.yml"
    config.write_text(config.read_text().replace("127.0.0.1:9464", target).replace("5s", "500ms"))
    address = f"127.0.0.1:{free_port()}"
    command = [TOOLS / "prometheus", f"--config.file={config}", f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            server = Prometheus(address)
            wait_until(server.is_scraping, what="Prometheus")
            yield server
        finally:
            process.kill()
