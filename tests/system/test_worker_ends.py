"""No reply of a server ends a worker, and a worker's own fault fails the run."""

import signal

import psutil
import pytest
from attrs import evolve

from tests.coordinator.guard.evidence import assert_valid
from tests.support.fleets import lent_machine, newest_run, running, settings
from tests.support.replication import as_root
from tests.support.servers import free_port
from tests.system.conftest import prepared_on
from tests.system.survival import codes, impatient, text_of

pytestmark = pytest.mark.full
# Imported by each process of a lent machine, ahead of the worker's own modules.
PLANTED_FAULT = """
import os, worker.emulators.recorder as recorder
record = recorder.Recorder.record
recorder.Recorder.record = lambda self, job: record(self, job) if job.ended_s < 1 else %s
"""


@pytest.fixture(scope="module")
def limited(mariadb, tmp_path_factory):
    """A prepared world, and an account of its own."""
    endpoint = mariadb.unused_database()
    account = f"{endpoint.database}@'127.0.0.1'"
    as_root(mariadb, f"CREATE USER {account}", f"GRANT ALL ON {endpoint.database}.* TO {account}")
    tipoc = prepared_on(tmp_path_factory.mktemp("ends"), evolve(endpoint, user=endpoint.database))
    tipoc.alter_user = lambda how: as_root(mariadb, f"ALTER USER {account} {how}")
    yield tipoc
    assert_valid(tipoc.root)


def logs_of(tipoc):
    return "".join(each.read_text() for each in (tipoc.root / "logs").glob("worker-*.log"))


def test_a_quota_that_runs_out_fails_the_run_at_once_and_ends_no_worker(limited):
    arguments = settings(pressure__prepared_statements="false", pressure__duration=40)
    limited.alter_user("WITH MAX_QUERIES_PER_HOUR 4000")
    try:
        with running(limited, "run", *arguments) as stage:
            receipt = stage.receipt(status=1)
    finally:
        limited.alter_user("WITH MAX_QUERIES_PER_HOUR 0")
    assert "max_queries_per_hour" in receipt["failures"][0]
    assert "ALTER USER" in receipt["failures"][0]
    assert receipt["leases"]["lost_workers"] == []
    assert "Traceback" not in logs_of(limited)


@pytest.mark.parametrize(
    ("fault", "said"), [("1 / 0", "ZeroDivisionError"), ("os.kill(os.getpid(), 11)", "status -11")]
)
def test_a_fault_in_a_remote_workers_code_fails_the_run(limited, tmp_path, fault, said):
    (tmp_path / "planted").mkdir()
    (tmp_path / "planted" / "sitecustomize.py").write_text(PLANTED_FAULT % fault)
    path = {"PYTHONPATH": f"{limited.env['PYTHONPATH']}:{tmp_path / 'planted'}"}
    address = f"tcp://127.0.0.1:{free_port()}"
    arguments = settings(
        fleet__listen=address,
        fleet__local_workers=1,
        fleet__expect_workers=2,
        pressure__duration=40,
    )
    with (
        lent_machine(address, tmp_path / "worker.log", env=path),
        running(limited, "run", *arguments) as stage,
    ):
        receipt = stage.receipt(status=1)
    assert codes(receipt)[0] == "worker_crashed"
    assert said in text_of(receipt, "worker_crashed")


def test_a_local_worker_that_dies_in_compiled_code_fails_the_run(limited):
    with running(limited, "run", *settings(pressure__duration=40)) as stage:
        psutil.Process(stage.until_second(0)["workers"][0]["pid"]).send_signal(signal.SIGSEGV)
        assert codes(stage.receipt(status=1))[0] == "worker_crashed"


def test_fencing_gives_up_at_its_deadline(limited, monkeypatch):
    program = impatient("window_runner", "Fleet._fence.__globals__['FENCE_WITHIN_S'] = 1")
    monkeypatch.setattr(limited, "program", program)
    arguments = settings(pressure__duration=40, fleet__local_workers=2)
    with running(limited, "run", *arguments) as stage:
        lost = psutil.Process(stage.until_second(0)["workers"][0]["pid"])
        limited.alter_user("ACCOUNT LOCK")  # The sessions that are open go on.
        try:
            lost.kill()
            receipt = stage.receipt(status=1)
        finally:
            limited.alter_user("ACCOUNT UNLOCK")
    # The restarted worker may meet the locked account first.
    assert [x for x in codes(receipt) if x != "window_broken"][:2] == ["not_fenced", "no_closeout"]
    assert "worker_fenced" not in (newest_run(limited) / "events.jsonl").read_text()
    limited.passes("run")
