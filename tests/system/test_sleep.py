"""Sleep, as a process meets it: it stands still, and so does Python's monotonic clock."""

import signal
import struct
import time
from contextlib import contextmanager

import psutil
import pytest

from coordinator.analysis.search.points import flaw_of
from coordinator.evidence.run import RunReceipt
from tests.support.fleets import OPEN_ENDED, journal_of, lent_machine, newest_run, running, settings
from tests.support.proxy import Proxy
from tests.support.servers import ROOT, free_port, url_of, wait_until
from tests.system.survival import TTL_S, events, intervals, survived, text_of, until_worker_works

pytestmark = pytest.mark.full

_SITE = """
import mmap, struct, time

with open({path!r}, "rb") as file:
    slept = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)
awake = time.monotonic
time.monotonic = lambda: awake() - struct.unpack("d", slept)[0]
"""


class Machine:
    """It has slept before, so code that mixed the two clocks would show."""

    def __init__(self, folder):
        self._path, self._slept_s = folder / "slept", 60.0
        self._path.write_bytes(struct.pack("d", self._slept_s))
        (folder / "sitecustomize.py").write_text(_SITE.format(path=str(self._path)))
        self.env = {"PYTHONPATH": f"{ROOT}:{folder}"}

    @contextmanager
    def asleep(self, *processes):
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        began_s = time.monotonic()
        try:
            yield
        finally:
            self.last_sleep_s = time.monotonic() - began_s
            self._slept_s += self.last_sleep_s
            with self._path.open("r+b") as file:
                file.write(struct.pack("d", self._slept_s))
            for process in processes:
                process.send_signal(signal.SIGCONT)


def test_a_worker_that_wakes_after_its_fencing_sends_no_sql_under_its_old_leases(
    prepared, tmp_path
):
    machine, address = Machine(tmp_path), f"tcp://127.0.0.1:{free_port()}"
    with (
        Proxy(prepared.endpoint) as proxy,
        lent_machine(address, tmp_path / "worker.log", env=machine.env),
        running(
            prepared,
            "run",
            *settings(target__url=url_of(proxy.endpoint), pressure__duration=OPEN_ENDED),
            *settings(fleet__listen=address, fleet__local_workers=0, fleet__expect_workers=1),
            *settings(pressure__observe="false", fleet__lease_ttl=TTL_S),
        ) as stage,
    ):
        worker = psutil.Process(stage.until_second(1)["workers"][0]["pid"])
        coordinator = psutil.Process(stage.process.pid)
        try:
            with machine.asleep(worker):
                stage.until(lambda now: now["worker_counts"]["fenced"])
                coordinator.suspend()  # So that nobody can tell the worker.
                sent = len(proxy.requests)
            wait_until(lambda: "No longer w1" in (tmp_path / "worker.log").read_text())
            on_waking = b"".join(proxy.requests[sent:])
        finally:
            coordinator.resume()
        until_worker_works(stage, "w2")
        receipt = survived(stage)
    assert b"GET_LOCK" not in on_waking  # With that, a session takes its name again.
    assert b"COMMIT" not in on_waking
    assert receipt["leases"]["lost_workers"] == ["w1"]


def test_a_coordinators_sleep_is_a_gap_in_its_window(prepared, tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setattr(prepared, "env", prepared.env | machine.env)
    options = settings(
        pressure__duration=OPEN_ENDED, fleet__local_workers=2, fleet__lease_ttl=TTL_S
    )
    with running(prepared, "run", *options) as stage:
        began_s = stage.until_second(2)["window"]["elapsed_s"]
        with machine.asleep(psutil.Process(stage.process.pid), *stage.family()):
            time.sleep(TTL_S + 2)
        woken_s = stage.until_working()["window"]["elapsed_s"]
        receipt = survived(stage)
    [sleep] = events(receipt, "coordinator_slept")
    assert sleep["seconds"] == pytest.approx(machine.last_sleep_s, abs=0.2)
    assert began_s - 0.2 < sleep["second"] - sleep["seconds"] < woken_s - machine.last_sleep_s
    assert [x["event"] for x in journal_of(newest_run(prepared))].count("coordinator_slept") == 1
    rows = intervals(prepared)
    assert len(rows) == receipt["throughput"]["elapsed_seconds"]
    assert sum(row["statements"] == "0" for row in rows) >= TTL_S + 1
    assert f"slept for {sleep['seconds']:g} s" in text_of(receipt, "coordinator_slept")
    assert "slept" in flaw_of(RunReceipt.of(receipt).result)
    assert f"A gap of {sleep['seconds']:g} s" in (newest_run(prepared) / "report.html").read_text()
