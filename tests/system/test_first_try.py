"""The stages with no scenario file."""

import json
import math
import re
import shlex
import shutil
from pathlib import Path

import pytest

from coordinator.attempt.command import Invocation
from coordinator.attempt.folder import newest_root
from coordinator.stages.resolve_attempt import existing_attempt
from shared.base.errors import Refusal
from shared.base.host import usable_cores
from shared.db.connections import connect
from shared.db.queries import query
from tests.support.cli import Tipoc
from tests.support.fleets import settings
from tests.support.receipts import KEPT, put_receipt
from tests.support.servers import ROOT, url_of


def later(stage, *options):
    return existing_attempt(Invocation(stage, None, None, options, False, False))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.full
def test_the_readmes_stages_run_as_written(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [block] = [each for each in blocks if "tipoc init" in each]
    lines = [shlex.split(line, comments=True) for line in block.splitlines()]
    *stages, guard = [words for words in lines if words[0].startswith("tipoc")]
    tipoc, said = Tipoc(tmp_path, None, name="tipoc"), ""
    for _, *arguments in stages:
        result = tipoc.run(*arguments)
        assert result.returncode == 0, result.stderr
        said += result.stderr
    assert [words[1] for words in stages] == ["init", "prepare", "run", "cleanup"]
    assert re.findall("Next: +(.*)", said)[-2:] == ["tipoc cleanup", "tipoc-guard"]
    prepared = json.loads((tipoc.root / "prepare.json").read_text())
    assert len(prepared["workers"]) == usable_cores()
    receipt = json.loads((tipoc.root / "runs/0001/receipt.json").read_text())
    assert receipt["topology"]["local_workers"] == min(4, math.ceil(usable_cores() / 2))
    assert not re.search(r"formal|\(s\)|statements/s required", said)
    assert tipoc.tool("guard", *guard[1:]).stdout == "1 run: 1 passed.\nThe evidence is valid.\n"
    assert "runs/tipoc/attempt-0001" in tipoc.tool("monitor", "--once").stderr


@pytest.mark.full
def test_a_later_stage_takes_what_init_stored_and_the_password_from_outside(sql_server, here):
    endpoint = sql_server.unused_database()
    user = endpoint.database
    with connect(sql_server.endpoint) as admin:
        query(admin, f"CREATE USER {user}@localhost IDENTIFIED BY 'hunter2x'")
        query(admin, f"GRANT ALL ON {user}.* TO {user}@localhost")
    url = url_of(endpoint).replace("root@", f"{user}:hunter2x@")
    text = f"""
        size = "10M"
        target = {{url = "{url}", session.long_query_time = 2.5}}
        pressure = {{duration = "1m", concurrency = 3}}
        compare.a.pressure.concurrency = 5
        compare.a.before = ["true", "hunter2x"]
    """
    tipoc = Tipoc(here, text)
    result = tipoc.run("init", *settings(pressure__concurrency=4))
    assert ("on MySQL " in result.stderr) == (sql_server.kind == "mysql")
    assert "hunter2x" not in (tipoc.root / "manifest.json").read_text()
    tipoc.scenario.unlink()

    with pytest.raises(Refusal, match=r"compare\.a\.before may hold a secret"):
        later("run")
    scenario = later("run", "compare.a.before=[]", "pressure.mode=compare")[0].scenario
    assert (scenario.name, scenario.pressure.duration) == ("trial", 60)
    assert (scenario.pressure.concurrency, scenario.compare.a.pressure.concurrency) == (4, 5)
    assert scenario.target.session == {"long_query_time": 2.5}
    tipoc.names_file = False
    assert "TIPOC_DB_PASSWORD" in tipoc.refuses("cleanup")
    tipoc.env["TIPOC_DB_PASSWORD"] = "hunter2x"
    tipoc.passes("cleanup")


def test_a_default_that_a_release_stored_is_not_the_users_choice(here):
    shutil.copytree(KEPT[0], here / "runs/trial/attempt-0001")
    reading, attempt = later("run")
    assert (attempt.manifest.scenario.target.tls, reading.scenario.target.tls) == ("off", "auto")
    assert (reading.scenario.pressure.concurrency, reading.warnings) == (2, [])


def test_the_newest_attempt_is_taken_only_where_that_is_no_guess(here):
    with pytest.raises(Refusal, match="Run `tipoc init` first"):
        newest_root()
    for number in (9, 10):
        put_receipt(here / f"runs/trial/attempt-{number:04}", "manifest.json")
    assert newest_root() == Path("runs/trial/attempt-0010")
    assert later("run")[1].root.name == "attempt-0010"
    with pytest.raises(Refusal, match=r"(?s)2 attempts .* still hold data.*0009.*0010"):
        later("cleanup")

    put_receipt(here / "runs/other/attempt-0001", "manifest.json")
    for find in (newest_root, lambda: later("run"), lambda: later("cleanup")):
        with pytest.raises(Refusal, match="runs/other/attempt-0001\nruns/trial/attempt-0010"):
            find()
    assert later("run", "name=trial")[1].root.name == "attempt-0010"
