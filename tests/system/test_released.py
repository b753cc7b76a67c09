"""What each released tipoc stored still opens, and the JSON that it wrote is still written."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.receipt import OtherRunCount
from coordinator.guard.together import judge_bundle
from shared.base.build import build_id, hash_source
from tests.coordinator.guard.evidence import assert_valid, outcomes
from tests.coordinator.load.loads import Load, digests, kill_with_only_broker_unloaded, not_resumed
from tests.support.cli import Tipoc
from tests.support.fleets import journal_of, running, settings
from tests.support.servers import ROOT, url_of, wait_until
from tests.support.worlds import PINNED
from tests.system.released import RELEASES, broken_paths, unpack_release

SCENARIO = """
size = "10M"
pressure = {concurrency = 2, warmup = 0, duration = 2}
fleet.local_workers = 1
"""
OUTCOMES = ["passed", "too_slow", "passed", "interrupted"]
RULES_OF = {"0.1.0": 0, "0.2.0": 2}
RESTORE = settings(pressure__restore="true")
SHORT = {"pressure__warmup": 0, "pressure__duration": 1}


class Session(Tipoc):
    """One attempt on a private MariaDB, by the tipoc in `source`. `written` holds its JSON."""

    def __init__(self, folder, source, server):
        super().__init__(folder, SCENARIO, {"PYTHONPATH": str(source)})
        too_slow = settings(pressure__min_statement_qps=10**9, pressure__rate=200)
        too_slow += settings(pressure__workload_profile="hot-symbol")
        self.written = {
            "init": self.passes("init", *settings(fleet__lease_ttl=9)),
            "prepare": self.passes("prepare"),
            "fixed": self.passes("run"),
            "failed": json.loads(self.run("run", "--json", *too_slow).stdout),
            "ceiling": self.passes("run", *settings(pressure__mode="ceiling", pressure__steps=[2])),
        }
        self.written["runs/0004/receipt.json"], self.written["snapshot"] = self._killed_run()
        for name in ("world-state.json", "runs/0001/manifest.json"):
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

    def _killed_run(self):
        """Its receipt before any figures are kept in it, and the last that was seen of it."""
        journal = self.root / "runs/0004/events.jsonl"
        with (
            running(self, "run", *settings(pressure__duration=600)),
            self._tool("monitor", "--json") as monitor,
        ):
            wait_until(lambda: journal.exists() and '"pressure"' in journal.read_text(), 200)
            receipt = json.loads(journal.with_name("receipt.json").read_text())
            for snapshot in map(json.loads, monitor.stdout):
                measured = (snapshot["window"] or {}).get("measured", {})
                if any(each["p99_ms"] for each in measured.values()):
                    return receipt, snapshot
        raise AssertionError("the monitor ended first")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return {x: unpack_release(tmp_path_factory.mktemp("release"), x) for x in RELEASES}


@pytest.fixture(scope="module", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def release(sources, version):
    return sources[version]


@pytest.fixture(scope="module")
def old(release, mariadb, tmp_path_factory):
    session = Session(tmp_path_factory.mktemp("old"), release, mariadb)
    assert session.written["guard"]["builds"] == [hash_source(release)] != [build_id()]
    return session


@pytest.fixture(scope="module")
def new(mariadb, tmp_path_factory):
    session = Session(tmp_path_factory.mktemp("new"), ROOT, mariadb)
    assert session.written["guard"]["builds"] == [build_id()]
    return session


@pytest.mark.full
def test_the_releases_evidence_is_judged_as_the_release_judged_it(old, version):
    judgement, then = assert_valid(old.evidence), old.written["guard"]
    assert outcomes(judgement) == [run["outcome"] for run in then["runs"]] == OUTCOMES
    assert judgement.chain_ends == then["chain_ends"]
    assert (judgement.build_matches, judgement.formal) == (False, False)
    for run in judgement.runs[:3]:
        is_told = any(x.text.startswith("An earlier release judged this run") for x in run.findings)
        assert is_told == (RULES_OF[version] != RULES)


@pytest.mark.full
def test_the_releases_runs_are_exported_and_its_own_export_still_checks(old, version, tmp_path):
    def unpacked(tipoc, name):
        ended = tipoc.tool("results", "export", old.evidence / "runs/0003", "-o", f"{name}.tgz")
        assert ended.returncode == 0, ended.stderr
        subprocess.run(["tar", "-xzf", tipoc.folder / f"{name}.tgz", "-C", tmp_path], check=True)
        judgement = judge_bundle(tmp_path / name)
        assert (judgement.valid, judgement.objection) == (True, None)
        assert judgement.chain_ends["export.json"] in ended.stdout
        return judgement.attempts["."]

    now = unpacked(Tipoc(tmp_path), "now")
    assert (outcomes(now), now.other_runs) == (["passed"], OtherRunCount(2, 1, 0))
    if version != "0.1.0":  # It had no export.
        assert outcomes(unpacked(old, "then")) == OUTCOMES[:3]


@pytest.mark.full
def test_every_json_field_of_the_release_is_still_written_with_its_type(old, new):
    # The private MariaDB now comes back from its files. The next test sees these in a reload.
    of_a_reload = re.compile("/restore/(imports|indexes|step_seconds/verify_tables)")
    assert [x for x in broken_paths(old.written, new.written) if not of_a_reload.search(x)] == []
    columns = [
        (each.evidence / "runs/0001/intervals.csv").read_text().splitlines()[0].split(",")
        for each in (old, new)
    ]
    assert columns[1][: len(columns[0])] == columns[0]


@pytest.mark.full
def test_an_attempt_that_the_release_prepared_is_run_restored_and_cleaned_up(old, version):
    tipoc = Tipoc(old.folder, SCENARIO)
    evolved = tipoc.passes("run")
    assert (evolved["build"], evolved["recovery"]["broken_run"]) == (build_id(), "0004")
    assert (evolved["evolved"], evolved["earlier_windows"]) == (True, 2)
    restored = tipoc.passes("run", *RESTORE)
    assert restored["restore"]["kind"] == old.written["prepare"]["baseline"]["kind"]
    assert digests(restored["restore"]) == digests(old.written["prepare"])
    restored = tipoc.passes("run", *RESTORE, *settings(baseline__kind="reload"))
    assert digests(restored["restore"]) == digests(old.written["prepare"])
    assert {"imports", "indexes"} <= restored["restore"].keys()
    assert restored["restore"]["step_seconds"]["verify_tables"] > 0
    assert not restored["evolved"]
    tipoc.passes("cleanup")
    assert not any((tipoc.root / "data").iterdir())
    judgement = assert_valid(tipoc.root)
    assert outcomes(judgement) == [*OUTCOMES, *["passed"] * 3]
    assert [run.rules for run in judgement.runs] == [RULES_OF[version]] * 4 + [RULES] * 3


@pytest.mark.full
def test_a_prepare_that_the_release_left_half_done_is_finished(release, version, mariadb, tmp_path):
    # The accounts of 0.2.0 fill two such objects, and the right ones only one.
    small = {"prepare__csv_object_target_bytes": 363_000}
    load = Load(tmp_path, mariadb, source=release, **small, **SHORT)
    kill_with_only_broker_unloaded(load)
    misnamed = {"customer_account"} if version == "0.2.0" else set()
    assert len(load.objects("customer_account")) == 1 + len(misnamed)
    load.env["PYTHONPATH"] = str(ROOT)

    receipt = load.passes("prepare")

    assert (receipt["build"], not_resumed(receipt)) == (build_id(), {"broker", *misnamed})
    source = receipt["source"]
    assert source["resumed_units"] == source["units"] - len(misnamed)
    assert hash_source(release) in source["builds"]
    assert (digests(receipt), receipt["warnings"]) == (PINNED["10M seed 1"], [])
    load.passes("run")
    assert_valid(load.root)


@pytest.mark.full
def test_a_world_that_the_release_loaded_is_attached_to(release, version, mariadb, tmp_path):
    load = Load(tmp_path / "old", mariadb, source=release)
    load.passes("prepare")
    [(misnamed,)] = load.sql("SELECT SUM(ca_name LIKE '%%TransactionType') FROM customer_account")
    assert bool(misnamed) == (version == "0.2.0")
    tipoc = Tipoc(tmp_path / "new", load.scenario.read_text())
    tipoc.passes("init", "--attach")
    tipoc.passes("run", *settings(**SHORT))
    assert_valid(tipoc.root)


@pytest.mark.full
def test_an_attempt_with_sql_that_is_now_refused_restores_and_is_not_exported(sources, tmp_path):
    secret = "s3cr3tWord"
    statements = [f"CREATE USER u IDENTIFIED BY '{secret}'", "SET GLOBAL long_query_time = 7"]
    load = Load(tmp_path, None, source=sources["0.2.0"], schema__after_load=statements, **SHORT)
    load.passes("prepare")
    load.env["PYTHONPATH"] = str(ROOT)

    run = load.run("run", *RESTORE)
    export = load.tool("results", "export", load.root / "runs/0001", "-o", "x.tgz")
    of_b = settings(pressure__mode="compare", compare__b__schema__after_load=statements[1])
    assert "`before` command" in load.refuses("run", *of_b)
    cleanup = load.run("cleanup")

    assert [each.returncode for each in (run, export, cleanup)] == [0, 2, 0], run.stderr
    assert "schema.after_load in manifest.json" in export.stderr
    assert "account u@%" in cleanup.stderr
    log = (load.root / "logs/run.log").read_text()
    assert secret not in run.stderr + export.stderr + cleanup.stderr + log
    assert_valid(load.root)
    assert (
        load.tool(
            "results", "export", load.root / "runs/0001", "-o", "x.tgz", "--with-commands"
        ).returncode
        == 0
    )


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


@pytest.mark.parametrize(
    ("causes", "paths"),
    [
        ([], []),
        ([{"statement": None}], []),
        ([{"statement": 1}], ["/diagnosis[]/statement"]),
        ([{}], ["/diagnosis[]/statement"]),
    ],
)
def test_what_depends_on_the_load_may_be_empty_but_is_not_lost_or_retyped(causes, paths):
    before = {"diagnosis": [{"statement": "COMMIT"}]}
    assert list(broken_paths(before, {"diagnosis": causes})) == paths
    assert "/diagnosis" in broken_paths(before, {})
