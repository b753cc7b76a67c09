import json
import re
from pathlib import Path

import pytest

from coordinator.guard.judge import judge
from coordinator.guard.together import judge_bundle
from tests.coordinator.guard.evidence import PLAN, RECEIPT, assert_valid
from tests.coordinator.results.stored import (
    PRIVATE_LABEL,
    PRIVATE_NOTE,
    exported,
    fixed_runs,
    in_place,
    killed,
    labelled,
)
from tests.support.schema import schema_problem

SECRET = "s3cr3t-word"
NEW_ACCOUNT = f"CREATE USER u IDENTIFIED BY '{SECRET}'"


def files_in(root):
    return sorted(str(x.relative_to(root)) for x in root.rglob("*") if x.is_file())


def test_only_evidence_is_packed_and_the_guard_gives_the_same_hash(call, released):
    for name in ("data/private-overrides.json", "logs/run.log", "runs/0001/my.cnf", ".env"):
        (released.root / name).parent.mkdir(exist_ok=True)
        (released.root / name).write_text(SECRET)
    before = files_in(released.root)
    root, ends = exported(call, released.root / "runs/0001")
    of_the_run = ("events.jsonl", "intervals.csv", "manifest.json", "receipt.json", "report.html")
    assert files_in(root) == [
        "document.html",
        *("export.json", "manifest.json", "prepare.json", "prepare/objects.jsonl"),
        *(f"runs/0001/{name}" for name in of_the_run),
    ]
    assert len(ends) == 1
    whole = released.read("manifest.json")
    without_paths = whole | {"scenario_file": "", "plan": whole["plan"] | {"locations": {}}}
    assert in_place(root).read("manifest.json") == without_paths
    assert assert_valid(root).chain_ends == ends
    assert files_in(released.root) == before


def holding(root, *texts):
    return [x for x in files_in(root) if any(text in (root / x).read_text() for text in texts)]


def test_the_only_local_paths_are_the_sealed_source_and_socket(call, guard, released, made):
    root, _ = exported(call, released.root / "runs/0001")
    assert "manifest.json" not in holding(root, "/srv/")
    text = "".join((root / name).read_text() for name in holding(root, "/srv/"))
    assert "/srv/" not in re.sub(r"file:///srv/attempt/data/source|/srv/\S+/mariadb.sock", "", text)
    assert "Local paths" in guard("--bundle", root)

    places = {"source": "s3://synthetic/source", "baseline": "/srv/copy"}
    made.set("manifest.json", "plan/locations", places)
    root, _ = exported(call, *fixed_runs(made, 100), name="in_s3")
    assert holding(root, "/srv/copy", "/srv/attempt", "/srv/trial.toml") == []
    assert in_place(root).read("manifest.json")["plan"]["locations"] == {"source": places["source"]}


def test_other_runs_stay_behind_and_are_counted(call, guard, made):
    dead, private, first = fixed_runs(made, 100, 31337, 300)
    fixed_runs(made, 100, minimum=1000)
    second, later = fixed_runs(made, 400, 500)
    killed(made, dead)
    for folder in (private, later):
        labelled(made, folder, PRIVATE_LABEL, PRIVATE_NOTE)
    root, ends = exported(call, second, first, first)
    assert holding(root, PRIVATE_LABEL, PRIVATE_NOTE, '"statement_qps": 31337', "31,337") == []
    assert sorted(x.name for x in root.glob("runs/trial/attempt-0001/runs/*")) == ["0003", "0005"]
    said = guard("--bundle", root)
    assert re.findall(r"[0-9a-f]{64}", said) == [ends["bundle.json"]]
    counts = "3 other runs up to then. By the exporter's word, 1 of them failed, and 1 did not"
    assert counts in said
    assert "Name it with --bundle" in guard("--attempt-root", root, status=2)
    assert "not formal" in guard("--bundle", root, "--require-formal", status=1)

    # What is exported from an export still counts the runs that the first left out.
    again, ends = exported(call, root / "runs/trial/attempt-0001/runs/0003", name="again")
    for option in ("--attempt-root", "--bundle"):
        said = guard(option, again)
        assert ends["export.json"] in said
        assert "2 other runs up to then. By the exporter's word, 0 of them failed, and 1" in said


@pytest.mark.parametrize(
    ("path", "value", "said"),
    [
        ("other_runs", [], "runs/0001/receipt.json is missing"),
        ("other_runs", None, "runs/0001/receipt.json is missing"),
        ("other_runs/0/receipt_sha256", "0" * 64, "is not the file that"),
        ("other_runs/0/receipt_sha256", None, "is not the file that"),
        ("other_runs", lambda x: [*x, x[0] | {"run": "runs/0003"}], "a run after the last"),
        ("other_runs", lambda x: x * 2, "NOT VALID"),
        ("other_runs/0/run", "nonsense", "NOT VALID"),
        ("uncut_manifest", "0" * 64, "manifest.json is not the file that"),
    ],
)
def test_the_count_of_other_runs_cannot_be_changed(call, guard, made, path, value, said):
    root, _ = exported(call, fixed_runs(made, 100, 200)[1])
    in_place(root).set("export.json", path, value)
    assert said in guard("--bundle", root, status=1)


@pytest.mark.parametrize(
    "stored",
    [
        {"scenario/label": PRIVATE_LABEL, "written": {"label": PRIVATE_LABEL, "seed": 1}},
        {"scenario/note": PRIVATE_NOTE, "overrides": {"note": PRIVATE_NOTE}},
        {"scenario/target/session": {"sql_mode": PRIVATE_NOTE}},
        {"written": {"compare.b.name": PRIVATE_LABEL}},
    ],
)
def test_what_init_stored_of_another_run_is_cut_from_the_manifest(call, guard, released, stored):
    for path, value in stored.items():
        released.set("manifest.json", path, value)
    released.reseal()
    root, _ = exported(call, released.root / "runs/0001")
    assert holding(root, PRIVATE_LABEL, PRIVATE_NOTE) == []
    assert assert_valid(root).manifest_is_cut
    assert "were cut from its manifest.json" in guard("--bundle", root)
    assert_valid(exported(call, root / "runs/0001", name="again")[0])


def test_the_pressure_and_the_file_of_a_later_run_are_cut_too(call, made):
    first, _ = fixed_runs(made, 100, 200)
    made.set("manifest.json", "scenario/pressure/max_concurrency", 31337)
    made.set("manifest.json", "scenario_file", f"/home/{PRIVATE_LABEL}.toml")
    made.reseal()
    root, _ = exported(call, first)
    assert holding(root, PRIVATE_LABEL, '"max_concurrency": 31337') == []
    assert assert_valid(root).manifest_is_cut

    # No receipt seals a cut manifest, so export.json must, for a document too.
    in_place(root).set("manifest.json", "scenario/target/url", ["mysql://bench@elsewhere/tipoc"])
    said = call("report", root / "runs/0001", "-o", "x.md", status=2).stderr
    assert "The guard rejects" in said


def test_a_change_to_any_file_of_a_bundle_shows(call, guard, made, released):
    root, ends = exported(call, *fixed_runs(made, 100), released.root / "runs/0001")
    assert [*judge_bundle(root).attempts] == [f"runs/trial/attempt-000{n}" for n in (1, 2)]
    for path in (root / name for name in files_in(root)):
        intact = path.read_text()
        path.write_text(re.sub(r"[1-8](?=[^1-8]*$)", "9", intact))
        assert not judge_bundle(root).valid, path
        path.write_text(intact + "\n")
        judgement = judge_bundle(root)
        assert not judgement.valid or judgement.chain_ends != ends, path
        path.write_text(intact)
    (root / ".DS_Store").touch()
    assert judge_bundle(root).chain_ends == ends
    assert schema_problem(json.loads(guard("--bundle", root, "--json")), "joint_guard") is None
    assert schema_problem(in_place(root).read("bundle.json"), "bundle") is None
    (root / "better.html").touch()
    assert "better.html was not packed" in guard("--bundle", root, status=1)
    assert "has no bundle.json" in guard("--bundle", made.root, status=2)


def test_a_change_to_any_file_of_a_single_runs_export_shows(call, made):
    root, ends = exported(call, fixed_runs(made, 100, 200)[1])
    for path in (root / name for name in files_in(root)):
        intact = path.read_text()
        path.write_text(intact + "\n")
        judgement = judge(root)
        assert not judgement.valid or judgement.chain_ends != ends, path
        path.write_text(intact)
    (root / "export.json").unlink()
    assert not judge(root).valid


def test_a_failed_item_is_packed_and_a_bundle_needs_one_that_stands(call, guard, made, released):
    (dead,) = fixed_runs(made, 100)
    killed(made, dead)
    assert "No packed run stands" in call("export", dead, "-o", "dead.tgz").stderr
    assert "No run stands" in guard("--bundle", exported(call, dead, name="alone")[0], status=1)
    said = guard("--bundle", exported(call, dead, released.root / "runs/0001")[0])
    assert "runs/0001 interrupted" in said


def test_damaged_evidence_and_links_are_not_packed(call, made):
    first, second = fixed_runs(made, 100, 200)
    assert "evidence.tgz" in call("export", second, "-o", "receipt.json", status=2).stderr
    (first / "intervals.csv").rename(made.root / "moved.csv")
    (first / "intervals.csv").symlink_to(made.root / "moved.csv")
    assert "is a link" in call("export", first, "-o", "x.tgz", status=2).stderr
    made.set(RECEIPT, "ended_at", "later")
    for folder in (first, second):  # The second holds the hash of the first.
        said = " ".join(call("export", folder, "-o", "x.tgz", status=2).stderr.split())
        assert "runs/0001/receipt.json is not the file that runs/0002/receipt.json sealed" in said
    made.remove("runs/0001")
    assert "is missing" in call("export", second, "-o", "x.tgz", status=2).stderr
    assert not Path("x.tgz").exists()


@pytest.mark.parametrize("key", ["compare.b.before", "baseline.extra_args"])
def test_arguments_that_the_first_release_stored_need_leave(call, released, key):
    folder = released.root / "runs/0001"
    with released.editing(PLAN) as plan:
        scenario = plan["scenario"]
        if key == "baseline.extra_args":
            scenario["baseline"]["extra_args"] = [f"--crypter.key={SECRET}"]
        else:
            side = {"pressure": scenario["pressure"], "session": {}}
            scenario["compare"]["b"] = side | {"before": ["mysql", f"-p{SECRET}"]}
    released.reseal()
    stderr = call("export", folder, "-o", "x.tgz", status=2).stderr
    assert f"{key} in {PLAN}" in stderr
    assert SECRET not in stderr
    assert_valid(exported(call, folder, "--with-commands")[0])


@pytest.mark.parametrize("words", [("export", "-o", "mine.tgz"), ("show", "--html", "mine.html")])
def test_no_file_of_the_users_is_replaced(call, released, words):
    command, option, name = words
    folder, path = released.root / "runs/0001", Path(name)
    path.write_text("mine")
    assert f"{name} already exists" in call(command, folder, option, name, status=2).stderr
    assert path.read_text() == "mine"
    path.unlink()
    path.symlink_to("elsewhere")
    assert f"{name} already exists" in call(command, folder, option, name, status=2).stderr
    assert (path.is_symlink(), path.exists()) == (True, False)


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("manifest.json", "written", {"compare.b.schema.after_load": [NEW_ACCOUNT]}),
        ("manifest.json", "overrides", {"schema.table_options.trade": f"CONNECTION='{SECRET}'"}),
        ("prepare.json", "schema", {"after_load": [NEW_ACCOUNT]}),
        (PLAN, "scenario/schema", {"after_load": [NEW_ACCOUNT]}),
    ],
)
def test_sql_that_only_an_earlier_release_allowed_is_not_packed(call, released, name, path, value):
    released.set(name, path, value)
    released.reseal()
    stderr = call("export", released.root / "runs/0001", "-o", "x.tgz", status=2).stderr
    assert re.search(rf"stored the SQL of \S*schema\S+ in {name}", stderr)
    assert SECRET not in stderr
