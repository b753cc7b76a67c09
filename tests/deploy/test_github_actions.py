"""The workflow, by actionlint and by running its steps as a runner would."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.coordinator.guard.evidence import INTERVALS, RECEIPT
from tests.coordinator.guard.synthetic import Synthetic
from tests.coordinator.results.stored import fixed_runs
from tests.deploy.manifests import DEPLOY
from tests.support.servers import ROOT, TOOLS, url_of

pytestmark = pytest.mark.full
PATH = DEPLOY / "github-actions" / "tipoc.yml"
WORKFLOW = yaml.safe_load(PATH.read_text())
STEPS = {x["name"]: x["run"] for x in WORKFLOW["jobs"]["gate"]["steps"] if "run" in x}
SCENARIO = """
size = "10M"
fleet.local_workers = 1
pressure = {concurrency = 2, warmup = 0, duration = 2, rate = 200}
"""


def run_step(name, folder, **changes):
    env = {key: str(value) for key, value in (WORKFLOW["env"] | changes).items()}
    env |= {"GITHUB_STEP_SUMMARY": str(folder / "summary.md"), "PYTHONPATH": str(ROOT)}
    env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]]
    return subprocess.run(shell, cwd=folder, env=os.environ | env, capture_output=True, text=True)


def test_actionlint_accepts_it_and_not_a_slip(tmp_path):
    def lint(text):
        command = [TOOLS / "actionlint", "-"]
        return subprocess.run(command, input=text, cwd=tmp_path, capture_output=True, text=True)

    accepted = lint(PATH.read_text())
    assert (accepted.returncode, accepted.stdout) == (0, "")
    assert "canceled" in lint(PATH.read_text().replace("cancelled()", "canceled()")).stdout


def test_its_steps_measure_both_sides_and_leave_evidence(mariadb, tmp_path):
    for side in ("base", "change"):
        (file := tmp_path / side / WORKFLOW["env"]["SCENARIO"]).parent.mkdir(parents=True)
        file.write_text(f'{SCENARIO}target.url = "{url_of(mariadb.unused_database())}"')
    for name in [*STEPS][1:]:  # The first installs what is here already.
        ended = run_step(name, tmp_path, ROUNDS=1)
        # How fast each side was depends on this machine.
        is_gated = name == "Gate" and ended.returncode == 1 and " allows " in ended.stdout
        assert ended.returncode == 0 or is_gated, (name, ended.stdout, ended.stderr)
    assert (tmp_path / "summary.md").read_text().split()[:3] == ["base", "change", "change"]
    with tarfile.open(tmp_path / "evidence.tgz") as archive:
        bundle = json.load(archive.extractfile("evidence/bundle.json"))
    assert bundle["attempts"] == ["runs/base/attempt-0001", "runs/change/attempt-0001"]
    assert len([*tmp_path.glob("runs/*/attempt-0001/cleanup.json")]) == 2


@pytest.mark.parametrize(
    ("qps", "latency_factor", "said"),
    [
        (950, 1.1, None),
        (800, 1, "--fail-if-slower allows"),
        (1000, 2, "--fail-if-p99-worse allows"),
    ],
)
def test_its_gate_fails_on_throughput_and_on_the_p99(tmp_path, qps, latency_factor, said):
    base, change = (Synthetic(tmp_path / f"runs/{x}/attempt-0001") for x in ("base", "change"))
    latency = change.model[RECEIPT]["all_transactions"]["latency_ms"]
    latency.update({name: round(ms * latency_factor, 3) for name, ms in latency.items() if ms})
    for row in change.model[INTERVALS]:
        row |= {x: round(float(row[x]) * latency_factor, 3) for x in row if x.endswith("_ms")}
    fixed_runs(base, 1000)
    fixed_runs(change, qps)
    ended = run_step("Gate", tmp_path)
    assert ended.returncode == bool(said), ended.stdout
    summary = " ".join((tmp_path / "summary.md").read_text().split())
    assert "statements/s" in summary
    assert summary.count("--fail-if") == bool(said)
    assert (said or "") in summary
