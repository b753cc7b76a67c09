"""Whole runs that see a server's machine, while other programs keep it busy."""

import os
import socket
import subprocess
from contextlib import ExitStack

import pytest

from coordinator.evidence.side_files import read_host_seconds
from tests.support.exporters import endless, node_exporter, serving, silent
from tests.support.fleets import OPEN_ENDED, newest_run, running, settings
from tests.support.ports import free_port
from tests.support.proxy import Proxy
from tests.support.servers import url_of
from tests.system.survival import text_of

pytestmark = [pytest.mark.full, pytest.mark.timed]

SECRET = "s3cr3t-of-the-exporter"
# It takes only the time that no other test wants.
SPIN = ["nice", "-n", "19", "sh", "-c", "while :; do :; done"]


def on_a_busy_machine(tipoc, figure, **more):
    """A run that goes on until readings of that figure cover most of it."""

    def is_well_read(now):
        rows = (x for x in read_host_seconds(newest_run(tipoc)) if getattr(x, figure) is not None)
        return sum(each.seconds for each in rows) >= max(4, 0.7 * now["window"]["elapsed_s"])

    arguments = settings(pressure__duration=OPEN_ENDED, **more)
    with running(tipoc, "run", *arguments) as stage, ExitStack() as programs:
        stage.until(lambda now: now["window"], "a window")
        for _ in range(os.cpu_count()):
            programs.callback(programs.enter_context(subprocess.Popen(SPIN)).kill)
        stage.until_second(0)
        stage.until(is_well_read, "the readings")
        return stage.finish().receipt(), stage.stderr


def test_a_remote_servers_lack_of_cpu_is_named_and_bad_exporters_do_no_harm(prepared):
    with (
        Proxy(prepared.endpoint) as proxy,
        node_exporter() as address,
        serving(silent) as slow,
        serving(endless) as oversized,
    ):
        # The server then does not say where it runs.
        proxy.edit_request = lambda sent: sent.replace(b"'pid_file'", b"'pid_fil_'")
        bad = [slow.address, oversized.address, f"127.0.0.1:{free_port()}"]
        urls = [f"http://u:{SECRET}@{each}/metrics" for each in (address, *bad)]
        through = {"target__url": url_of(proxy.endpoint), "target__host_metrics": urls}
        receipt, said = on_a_busy_machine(prepared, "cpu_share", **through)
    [host], unreadable = (receipt["server_activity"][x] for x in ("hosts", "unreadable"))
    assert (host["address"], host["roles"]) == (address, ["primary"])
    assert (host["cores"], host["other_programs_share"]) == (os.cpu_count(), None)
    [cause] = [each for each in receipt["diagnosis"] if each["code"] == "server_cpu"]
    assert cause["host"] == address
    assert address in cause["text"]
    assert {f"the exporter at {each}" for each in bad} <= {each["what"] for each in unreadable}
    assert not any(each["code"] == "busy_machine" for each in receipt["findings"])
    assert SECRET not in said
    files = (each for each in prepared.root.rglob("*") if each.is_file())
    assert [each for each in files if SECRET.encode() in each.read_bytes()] == []


def test_other_programs_beside_a_local_server_are_warned_of(prepared):
    receipt, said = on_a_busy_machine(prepared, "non_server_share", pressure__rate=50)
    [host] = receipt["server_activity"]["hosts"]
    assert (host["address"], host["source"]) == (socket.gethostname(), "local")
    assert f"used {host['other_programs_share']:.0%}" in text_of(receipt, "busy_machine")
    assert "warning: Other programs used" in said
