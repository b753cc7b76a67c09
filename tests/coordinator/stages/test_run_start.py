import subprocess
import sys

import psutil
import pytest

from coordinator.scenario.model import FleetSettings, Scenario
from coordinator.stages import run, run_steps
from coordinator.stages.receipt_writer import ReceiptWriter
from shared.base.errors import Refusal
from tests.support.cli import stage_environment


@pytest.mark.parametrize(("asked", "started"), [(2, 2), (3, 0)])
def test_workers_that_fit_the_cores_start_before_the_checks_and_end_with_a_refusal(
    tmp_path, monkeypatch, asked, started
):
    def refuse(*_):
        workers.extend(set(psutil.Process().children()) - others)
        raise Refusal("No.")

    workers, others = [], set(psutil.Process().children())
    monkeypatch.setattr(run, "usable_cores", lambda: 2)
    monkeypatch.setattr(run_steps, "execute", refuse)
    scenario = Scenario("trial", 2**24, fleet=FleetSettings(local_workers=asked))
    with stage_environment(tmp_path, scenario, "run") as env, pytest.raises(Refusal):
        run.execute(env, ReceiptWriter(env, tmp_path))
    assert len(workers) == started
    assert not any(each.is_running() for each in workers)


def test_the_largest_imports_come_after_the_workers_are_started():
    program = "import sys, coordinator.stages.runner, coordinator.stages.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "zmq", "jinja2", "coordinator.engines"} & set(loaded)
