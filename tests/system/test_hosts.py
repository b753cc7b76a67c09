"""Whole runs that see a server's machine, while other programs keep it busy."""

import csv
import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.exporters import endless, node_exporter, serving, silent
from tests.support.fleets import newest_run, settings
from tests.support.ports import free_port
from tests.support.proxy import Proxy
from tests.support.servers import url_of
from tests.system.survival import text_of

pytestmark = [pytest.mark.full, pytest.mark.timed]

SECRET = "s3cr3t-of-the-exporter"


@contextmanager
def busy_cores(programs_for_each):
    with ExitStack() as stack:
        for _ in range(programs_for_each * os.cpu_count()):
            process = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(process.kill)
        yield


def test_a_remote_servers_lack_of_cpu_is_named_and_bad_exporters_do_no_harm(prepared):
    with (
        Proxy(prepared.endpoint) as proxy,
        node_exporter() as address,
        serving(silent) as slow,
        serving(endless) as oversized,
        busy_cores(1),
    ):
        # The server then does not say where it runs.
        proxy.edit_request = lambda sent: sent.replace(b"'pid_file'", b"'pid_fil_'")
        bad = [slow.address, oversized.address, f"127.0.0.1:{free_port()}"]
        urls = [f"http://u:{SECRET}@{each}/metrics" for each in (address, *bad)]
        through = settings(target__url=url_of(proxy.endpoint), target__host_metrics=urls)
        ended = prepared.run("run", *through, *settings(pressure__duration=6))
    assert ended.returncode == 0, ended.stderr
    folder = newest_run(prepared)
    receipt = json.loads((folder / "receipt.json").read_text())
    [host], unreadable = (receipt["server_activity"][x] for x in ("hosts", "unreadable"))
    assert (host["address"], host["source"], host["roles"]) == (
        address,
        "node_exporter",
        ["primary"],
    )
    assert (host["cores"], host["other_programs_share"]) == (os.cpu_count(), None)
    [cause] = [each for each in receipt["diagnosis"] if each["code"] == "server_cpu"]
    assert cause["host"] == address
    assert address in cause["text"]
    assert {f"the exporter at {each}" for each in bad} <= {each["what"] for each in unreadable}
    assert not any(each["code"] == "busy_machine" for each in receipt["findings"])
    with (folder / "hosts.csv").open() as file:
        assert {row["address"] for row in csv.DictReader(file)} == {address}
    assert SECRET not in ended.stdout + ended.stderr
    files = (each for each in prepared.root.rglob("*") if each.is_file())
    assert [each for each in files if SECRET.encode() in each.read_bytes()] == []


def test_other_programs_beside_a_local_server_are_warned_of(prepared):
    with busy_cores(2):
        receipt = prepared.passes("run", *settings(pressure__duration=5, pressure__think_time=0.05))
    [host] = receipt["server_activity"]["hosts"]
    assert (host["address"], host["source"]) == (socket.gethostname(), "local")
    assert f"{host['other_programs_share']:.0%}" in text_of(receipt, "busy_machine")
