"""What the released tipoc stored still opens, and the JSON that it wrote is still written."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from coordinator.analysis.verdict import RULES
from shared.base.build import build_id, hash_source
from tests.coordinator.guard.evidence import assert_valid, outcomes
from tests.coordinator.load.loads import Load, digests, kill_with_only_broker_unloaded, not_resumed
from tests.support.cli import Tipoc
from tests.support.fleets import journal_of, running, settings
from tests.support.servers import ROOT, url_of
from tests.system.released import broken_paths, unpack_release

SCENARIO = """
size = "10M"
pressure = {concurrency = 2, warmup = 0, duration = 2}
fleet.local_workers = 1
"""
OUTCOMES = ["passed", "too_slow", "passed", "interrupted"]


class Session(Tipoc):
    """One attempt on a private MariaDB, by the tipoc in `source`. `written` holds its JSON."""

    def __init__(self, folder, source, server):
        super().__init__(folder, SCENARIO, {"PYTHONPATH": str(source)})
        too_slow = settings(pressure__min_statement_qps=10**9, pressure__rate=200)
        too_slow += settings(pressure__workload_profile="hot-symbol")
        self.written = {
            "init": self.passes("init", *settings(fleet__lease_ttl=3)),
            "prepare": self.passes("prepare"),
            "fixed": self.passes("run"),
            "failed": json.loads(self.run("run", "--json", *too_slow).stdout),
            "ceiling": self.passes("run", *settings(pressure__mode="ceiling", pressure__steps=[2])),
            "snapshot": self._last_seen_of_a_killed_run(),
        }
        for name in ("world-state.json", "runs/0001/manifest.json", "runs/0004/receipt.json"):
            self.written[name] = json.loads((self.root / name).read_text())
        objects = (self.root / "prepare/objects.jsonl").read_text().splitlines()
        self.written["objects"] = [*map(json.loads, objects)]
        self.written["journal"] = journal_of(self.root / "runs/0001")
        with self._tool("guard", "--json") as guard:
            self.written["guard"] = json.load(guard.stdout)
        self.evidence = shutil.copytree(
            self.root, folder / "evidence", ignore=shutil.ignore_patterns("data")
        )

        # Another attempt is cleaned up, so that this one keeps its world.
        other = Tipoc(folder / "other", SCENARIO, self.env)
        other.passes("init", *settings(target__url=url_of(server.unused_database())))
        self.written["cleanup"] = other.passes("cleanup", "--set", "cleanup.drop=database,source")

    @contextmanager
    def _tool(self, name, *arguments):
        command = [sys.executable, "-m", f"coordinator.{name}.cli", "--attempt-root", self.root]
        options = {"cwd": self.folder, "env": os.environ | self.env, "stdout": subprocess.PIPE}
        with subprocess.Popen([*command, *arguments], **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def _last_seen_of_a_killed_run(self):
        with (
            running(self, "run", *settings(pressure__duration=600)),
            self._tool("monitor", "--json") as monitor,
        ):
            for snapshot in map(json.loads, monitor.stdout):
                if any(
                    each["transactions"] for each in (snapshot["window"] or {}).get("seconds", ())
                ):
                    return snapshot
        raise AssertionError("the monitor ended first")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def sessions(release, mariadb, tmp_path_factory):
    """The release's and this checkout's, side by side to save time."""
    folders = [tmp_path_factory.mktemp(name) for name in ("old", "new")]
    with ThreadPoolExecutor(2) as pool:
        old, new = pool.map(Session, folders, (release, ROOT), (mariadb, mariadb))
    assert old.written["guard"]["builds"] == [hash_source(release)]
    assert new.written["guard"]["builds"] == [build_id()] != [hash_source(release)]
    return old, new


@pytest.fixture
def old(sessions):
    return sessions[0]


@pytest.mark.full
def test_the_releases_evidence_is_judged_as_the_release_judged_it(old):
    judgement, then = assert_valid(old.evidence), old.written["guard"]
    assert outcomes(judgement) == [run["outcome"] for run in then["runs"]] == OUTCOMES
    assert judgement.chain_ends == then["chain_ends"]
    assert (judgement.build_matches, judgement.formal) == (False, False)
    for run in judgement.runs[:3]:
        assert run.findings[0].text.startswith("An earlier release judged this run")


@pytest.mark.full
def test_every_json_field_of_the_release_is_still_written_with_its_type(sessions):
    old, new = sessions
    # The private MariaDB now comes back from its files. The next test sees these in a reload.
    of_a_reload = re.compile("/restore/(imports|indexes|step_seconds/verify_tables)")
    assert [x for x in broken_paths(old.written, new.written) if not of_a_reload.search(x)] == []
    columns = [
        (each.evidence / "runs/0001/intervals.csv").read_text().splitlines()[0].split(",")
        for each in (old, new)
    ]
    assert columns[1][: len(columns[0])] == columns[0]


@pytest.mark.full
def test_an_attempt_that_the_release_prepared_is_run_restored_and_cleaned_up(old):
    tipoc = Tipoc(old.folder, SCENARIO)
    evolved = tipoc.passes("run")
    assert (evolved["build"], evolved["recovery"]["broken_run"]) == (build_id(), "0004")
    assert (evolved["evolved"], evolved["earlier_windows"]) == (True, 2)
    restored = tipoc.passes("run", *settings(pressure__restore="true"))
    assert digests(restored["restore"]) == digests(old.written["prepare"])
    assert {"imports", "indexes"} <= restored["restore"].keys()
    assert restored["restore"]["step_seconds"]["verify_tables"] > 0
    assert not restored["evolved"]
    tipoc.passes("cleanup")
    assert not any((tipoc.root / "data").iterdir())
    judgement = assert_valid(tipoc.root)
    assert outcomes(judgement) == [*OUTCOMES, "passed", "passed"]
    assert [run.rules for run in judgement.runs] == [0, 0, 0, 0, RULES, RULES]


@pytest.mark.full
def test_a_prepare_that_the_release_left_half_done_is_finished(release, old, mariadb, tmp_path):
    load = Load(tmp_path, mariadb, source=release)
    kill_with_only_broker_unloaded(load)
    load.env["PYTHONPATH"] = str(ROOT)

    receipt = load.passes("prepare")

    assert (receipt["build"], not_resumed(receipt)) == (build_id(), {"broker"})
    source = receipt["source"]
    assert (source["resumed_units"], source["builds"]) == (source["units"], [hash_source(release)])
    assert digests(receipt) == digests(old.written["prepare"])
    load.passes("run", *settings(pressure__warmup=0, pressure__duration=1))
    assert_valid(load.root)


@pytest.mark.parametrize(
    ("after", "path"),
    [
        ({"a": [{"event": "x"}], "later": 1}, "/a[x]/b"),
        ({"a": [{"event": "x", "b": "1"}]}, "/a[x]/b"),
        ({"a": [{"event": "x", "b": None}]}, "/a[x]/b"),
        ({"a": [{"event": "x", "b": 2.5, "later": 1}]}, None),
    ],
)
def test_a_lost_or_retyped_field_is_found_and_a_new_one_is_no_fault(after, path):
    assert list(broken_paths({"a": [{"event": "x", "b": 1}]}, after)) == [path] * bool(path)
