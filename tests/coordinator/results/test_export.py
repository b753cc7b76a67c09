import re
import tarfile
from pathlib import Path

import pytest

from coordinator.guard.judge import judge
from tests.coordinator.guard.evidence import PLAN, RECEIPT, assert_valid
from tests.coordinator.results.stored import fixed_runs, killed

SECRET = "s3cr3t-word"
NEW_ACCOUNT = f"CREATE USER u IDENTIFIED BY '{SECRET}'"


@pytest.fixture
def exported(call):
    def exported(folder, *options):
        said = call("export", folder, "-o", "out/proof.tgz", *options).stdout
        with tarfile.open("out/proof.tgz") as archive:
            for entry in archive:
                if entry.isfile():
                    Path(entry.name).parent.mkdir(parents=True, exist_ok=True)
                    Path(entry.name).write_bytes(archive.extractfile(entry).read())
        return Path("proof"), dict(re.findall(r"The chain ends at (\S+): (\w{64})", said))

    return exported


def files_in(root):
    return sorted(str(x.relative_to(root)) for x in root.rglob("*") if x.is_file())


def test_only_evidence_is_packed_and_the_guard_gives_the_same_hash(released, exported):
    for name in ("data/private-overrides.json", "logs/run.log", "runs/0001/my.cnf", ".env"):
        (released.root / name).parent.mkdir(exist_ok=True)
        (released.root / name).write_text(SECRET)
    before = files_in(released.root)
    root, ends = exported(released.root / "runs/0001")
    of_the_run = ("events.jsonl", "intervals.csv", "manifest.json", "receipt.json", "report.html")
    assert files_in(root) == [
        *("export.json", "manifest.json", "prepare.json", "prepare/objects.jsonl"),
        *(f"runs/0001/{name}" for name in of_the_run),
    ]
    assert len(ends) == 1
    assert assert_valid(root).chain_ends == ends
    assert files_in(released.root) == before


def test_later_runs_stay_behind_and_a_change_to_any_file_shows(made, exported):
    first, second, _ = fixed_runs(made, 100, 200, 300)
    killed(made, first)
    for folder in (first, second):
        (folder / "report.html").write_text("<p>100 statements a second</p>")
    root, ends = exported(second)
    assert [run.outcome for run in assert_valid(root).runs] == ["interrupted", "passed"]
    for path in (root / name for name in files_in(root)):
        intact = path.read_text()
        path.write_text(re.sub(r"[1-8](?=[^1-8]*$)", "9", intact))
        judgement = judge(root)
        assert not judgement.valid or judgement.chain_ends != ends, path
        path.write_text(intact)
    (root / "export.json").unlink()
    assert judge(root).chain_ends != ends


def test_damaged_evidence_and_links_are_not_packed(call, released):
    folder = released.root / "runs/0001"
    assert "evidence.tgz" in call("export", folder, "-o", "receipt.json", status=2).stderr
    (folder / "report.html").symlink_to(released.root / "world-state.json")
    assert "is a link" in call("export", folder, "-o", "x.tgz", status=2).stderr
    (folder / "report.html").unlink()
    (folder / "report.html").touch()
    released.set(RECEIPT, "throughput/statement_qps", 99999)
    assert "nothing was packed" in call("export", folder, "-o", "x.tgz", status=2).stderr
    assert not Path("x.tgz").exists()


@pytest.mark.parametrize("key", ["compare.b.before", "baseline.extra_args"])
def test_arguments_that_the_first_release_stored_need_leave(call, released, exported, key):
    folder = released.root / "runs/0001"
    (folder / "report.html").touch()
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
    assert_valid(exported(folder, "--with-commands")[0])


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
