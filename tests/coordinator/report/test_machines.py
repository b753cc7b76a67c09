"""The servers' machines in a report."""

import csv

from tests.coordinator.report.runs import MARKUP


def with_hosts(run, *hosts):
    run.receipt["server_activity"]["hosts"] = list(hosts)
    with (run.folder / "hosts.csv").open("w") as file:
        names = ["window", "second", "address", "seconds", "cpu_share", "disk_latency_ms"]
        writer = csv.DictWriter(file, names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(
            x | {"window": 1, "second": n, "seconds": 1} for x in hosts for n in (0, 1)
        )


def test_the_opening_names_the_machines_and_the_busiest_get_a_line_each(run):
    alike = {"source": "node_exporter", "cores": 16, "memory_bytes": 2**35, "cpu_model": MARKUP}
    hosts = [
        alike | {"address": f"kv{n}", "cpu_share": n / 10, "roles": ["tikv"]} for n in range(6)
    ]
    with_hosts(run, *hosts, {"address": "sql", "source": "cluster_load", "disk_latency_ms": 3})
    page = run.page()
    opening, machines = page.text.partition("Over time")[0], page.says("machines")
    assert f"(tikv): 16 cores, 32G of memory, {MARKUP}" in opening
    assert "sql: cores not reported" in opening
    assert "<script" not in page.html
    assert "CPU, % kv5 kv4 kv3 kv2 highest of the others" in machines
    assert ("Disk latency, ms" in machines, "hypervisor" in machines) == (True, False)


def test_a_ceiling_on_a_busy_machine_says_so_beside_its_figure(run):
    run.stepped("ceiling", {1: 500, 2: 900, 4: 910, 8: 880})
    assert "usy machine" not in run.page().text
    busy = {"address": "here", "source": "local", "seconds": 2, "other_programs_share": 0.7}
    run.receipt["steps"][2]["server_activity"]["hosts"] = [busy]
    page = run.page()
    assert "Ceiling observed, on a busy machine" in page.says("verdict")
    assert "Busy machine In step 3: Other programs used 70%" in page.says("cautions")
