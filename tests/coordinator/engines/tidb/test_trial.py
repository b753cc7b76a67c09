"""`make test-tidb`, pointed at the stand-in as a user would point it at a cluster."""

import json
import os
import subprocess
import sys

import pytest

from tests.coordinator.engines.tidb.bench import assert_no_secret
from tests.standins.real import RealTidb
from tests.support.servers import ROOT
from tests.tidb_trial import Trial

PASSWORD = "pl4nted-pass.word"


def trial(folder, env, *settings):
    """The process, and its file's text."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | env
    command = [sys.executable, "-m", "tests.tidb_trial", *settings]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    text = "".join(path.read_text() for path in folder.glob("runs/*/tidb-trial.json"))
    assert_no_secret(text + done.stdout)
    assert PASSWORD not in text + done.stdout + done.stderr
    return done, text


def environment_of(standin):
    user = standin.unused_database().database
    standin.ask(f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY %s", [PASSWORD])
    standin.ask(f"GRANT ALL ON *.* TO {user}@'127.0.0.1'")
    url = f"mysql://{user}:{PASSWORD}@{standin.endpoint.address}?pd={standin.pd}"
    return standin.environment() | {"TIPOC_TEST_TIDB": url}


@pytest.mark.full
@pytest.mark.timeout(900)
def test_every_step_passes_behind_tiproxy_and_is_in_the_file(standin, tmp_path):
    standin.put_behind_tiproxy()
    short = ("pressure.duration=3", "pressure.warmup=1", "pressure.concurrency=2")
    done, text = trial(tmp_path, environment_of(standin), *short)
    assert done.returncode == 0, done.stdout
    steps = {step["name"]: step["result"] for step in json.loads(text)["steps"]}
    assert " ".join(steps) == "init prepare run observer restore presplit cleanup guard"
    assert steps["restore"]["restore"]["kind"] == "br"
    assert steps["presplit"]["presplit"]["regions"] == 128
    server = steps["run"]["server"]
    assert server["variables"]["version_comment"] == "A stand-in on MariaDB, not TiDB"
    assert [node["cpu_cores"] for node in server["cluster"]["nodes"]] == [16] * 3
    [page] = tmp_path.glob("runs/*/runs/*/*/runs/0001/report.html")
    link = server["cluster"]["dashboard_links"]["statements"]
    assert f'href="{link.replace("&", "&amp;")}"' in page.read_text()
    assert "storage.block-cache.capacity" in page.read_text()
    *_, busiest = sorted(
        steps["run"]["statements"], key=lambda x: (x["id"] != "COMMIT", x["count"])
    )
    assert 0 < busiest["plan_cache_hits"] < busiest["plan_cache_executions"]
    assert [
        x["id"] for x in steps["run"]["statements"] if x["samples"] and x["plan_cache_reason"]
    ] == ["COMMIT"]
    assert "used a cached plan" in page.read_text()
    assert steps["run"]["server_activity"]["rows_read"] is None
    assert "keys processed" not in page.read_text()


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("tier", ["dedicated", "starter"])
def test_it_passes_on_a_cloud_that_hides_tables(standin, tmp_path, tier):
    standin.play.cloud, env = tier, environment_of(standin)
    env["TIPOC_TEST_TIDB"] = env["TIPOC_TEST_TIDB"].partition("?")[0] + f"?cloud={tier}"
    done, text = trial(tmp_path, env, "pressure.duration=2", "pressure.warmup=0")
    assert done.returncode == 0, done.stdout
    steps = {step["name"]: step for step in json.loads(text)["steps"]}
    assert "the nodes' hardware" in steps["observer"]["output"]
    assert ("presplit" in steps) == (tier == "dedicated")


@pytest.mark.parametrize(
    ("cloud", "what", "passed"),
    [
        (None, "the nodes' hardware", False),
        ("dedicated", "the nodes' hardware", True),
        ("dedicated", "the statement summary", False),
        ("starter", "the statement summary", True),
        ("starter", "the process list", False),
    ],
)
def test_only_what_the_tier_hides_may_be_unread(tmp_path, cloud, what, passed):
    url = "mysql://root@127.0.0.1:4000" + (f"?cloud={cloud}" if cloud else "")
    steps = Trial(tmp_path / "trial", RealTidb(url), {})
    activity = {"nodes": ["tidb"], "unreadable": [{"what": what, "reason": "denied"}]}
    steps.observer({"server_activity": activity, "server": {"cluster": None}})
    assert [step.passed for step in steps.steps] == [passed]


@pytest.mark.full
def test_a_refusal_is_in_the_file_too(standin, tmp_path):
    standin.play.log_backup = True
    done, text = trial(tmp_path, environment_of(standin))
    assert done.returncode == 1
    [step] = json.loads(text)["steps"]
    assert "Stop log backup" in step["output"]


def test_a_bad_url_is_refused_before_anything_is_made(tmp_path):
    done, _ = trial(tmp_path, {"TIPOC_TEST_TIDB": f"root:{PASSWORD}@127.0.0.1"})
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "TIDB_URL" in done.stderr
