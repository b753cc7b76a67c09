"""Copies of the shell, under a server's name, stand for a server of many short processes."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from coordinator.observe.hosts import local
from coordinator.observe.hosts.counters import Counters, load_between
from coordinator.observe.hosts.local import LocalMachine, LocalServer
from coordinator.targets.reader import Reading
from shared.base import host
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.support.servers import wait_until
from tests.support.targets import target_at

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs affinity and cgroups.")

# For each line that it is given, a child works and ends.
_SCRIPT = """exec 3<&0; (read _ <&3) &
echo $!; while read _ <&{0}; do (i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done); echo; done"""


@contextmanager
def forking_server(folder):
    program = shutil.copy(shutil.which("bash"), folder / "postgres")
    orders, order = os.pipe()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [orders]}
    with subprocess.Popen([program, "-c", _SCRIPT.format(orders)], **pipes) as process:
        os.close(orders)
        with os.fdopen(order, "wb", buffering=0) as file:
            process.child = int(process.stdout.readline())
            process.work = lambda: file.write(b"\n") and process.stdout.readline()
            yield process


def found(pid):
    return LocalServer.of(SimpleNamespace(process_id=lambda: pid), Endpoint("u", "d"))


def next_reading(machine):
    def read():
        return next((x for x in machine.read().items() if x[1].cpu_share is not None), None)

    return wait_until(read)


def test_children_that_have_ended_count_and_a_pinned_server_has_one_core(tmp_path):
    with forking_server(tmp_path) as process:
        server = found(process.child)
        assert server.pid == process.pid
        for _ in range(3):
            process.work()
        times = psutil.Process(process.pid).cpu_times()
        assert server.usage().cpu_s >= times.children_user > 0

        os.sched_setaffinity(process.pid, [min(os.sched_getaffinity(0))])
        server.add_to(reading := Reading())
        machine, load = next_reading(LocalMachine(lambda: [server]))
        assert (reading.gauges["host_cores"], machine.cores) == (1, 1)
        assert load.non_server_share is not None
    assert server.usage() is None


def test_nothing_is_put_down_to_other_programs_unless_every_server_is_known(tmp_path, monkeypatch):
    assert found(None) is None
    with forking_server(tmp_path) as process:
        known = found(process.pid)
        monkeypatch.setattr(local, "cpu_quota", lambda _: 0.5)
        limited = found(process.pid)
        for servers in ([found(os.getpid())], [known, None], [known, found(2**22 + 1)], [limited]):
            machine, load = next_reading(LocalMachine(servers.copy))
            assert load.non_server_share is None
    assert machine.cores == 0.5


@pytest.mark.full
def test_a_real_server_is_found_from_a_session(each_family):
    endpoint = each_family.new_database()
    with connect(endpoint) as connection:
        [(version,)] = query(connection, "SELECT version()")
        [reader] = target_at(endpoint, version=version).engine.readers(list).values()
        reader.connected(connection)
        server = LocalServer.of(reader, endpoint)
    assert server.pid == each_family.process.pid
    assert server.usage().memory_bytes > 0


def test_the_server_interrupts_and_steal_are_no_other_program():
    spent = {"user": 5, "system": 2, "softirq": 1, "steal": 1, "idle": 1, "guest": 3}
    before = Counters(at_s=0, cpu_s=dict.fromkeys(spent, 0), server_cpu_s=100)
    load = load_between(before, Counters(at_s=5, cpu_s=spent, server_cpu_s=104))
    assert (load.cpu_share, load.steal_share, load.non_server_share) == (0.9, 0.1, 0.3)


def test_the_tightest_quota_above_a_process_holds(tmp_path, monkeypatch):
    for group, quota in {"a": "150000 100000", "a/b": "max 100000", "a/b/c": "4000 1000"}.items():
        (tmp_path / group).mkdir()
        (tmp_path / group / "cpu.max").write_text(quota)
    for pid, group in {1: "a/b/c", 2: ""}.items():
        (tmp_path / str(pid)).mkdir()
        (tmp_path / str(pid) / "cgroup").write_text(f"0::/{group}\n")
    monkeypatch.setattr(host, "_CGROUP", tmp_path)
    monkeypatch.setattr(host, "_PROC", tmp_path)
    assert [host.cpu_quota(pid) for pid in (1, 2, 3)] == [1.5, None, None]
