import csv
import io
import json

from coordinator.scenario.model import SideNames
from tests.coordinator.results.stored import HOSTILE, fixed_runs, killed, labelled


def test_a_released_run_is_listed_once_under_runs(call, released):
    (released.root / "loop").symlink_to(released.root.parent)
    header, row = call("list").stdout.splitlines()
    assert header.startswith("run ")
    assert " ".join(row.split()) == (
        "runs/old/attempt-0001/runs/0001 2026-12-25 19:04 MariaDB 10.11.19 10M fixed 2 13,112 "
        "11.01 pass"
    )
    (row,) = json.loads(call("list", "runs", released.root / "runs/0001", "--json").stdout)
    assert (row["statement_qps"], row["p95_ms"], row["label"]) == (13112, None, "")


def test_every_mode_has_the_same_columns_and_a_row_for_each_window(call, made):
    made.steps("ceiling", {1: 100, 2: 200}).compare(SideNames("x", "y"), a=1000, b=500)
    partial, early = fixed_runs(made, 700, 800)
    killed(made, partial)
    killed(made, early, measured=False)
    rows = json.loads(call("list", "--json").stdout)
    assert [x["run"][-1] for x in rows] == [*"11", *"2" * 20, "3", "4"]
    assert [(x["side"], x["statement_qps"]) for x in rows[1:5]] == [
        *((None, 200), ("x", 1000), ("y", 500), ("y", 500))
    ]
    assert rows[2]["outcome"] == "a_faster"
    assert [(x["status"], x["partial"], x["statement_qps"]) for x in rows[-2:]] == [
        ("interrupted", True, 700),
        ("interrupted", None, None),
    ]
    table = list(csv.DictReader(io.StringIO(call("list", "--csv").stdout)))
    assert table == [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    lines = call("list").stdout.splitlines()
    assert len(lines) == 5
    assert "x is 100.0% faster than y" in lines[2]
    assert "tipoc run did not finish." in lines[4]


def test_damaged_runs_are_skipped_with_a_warning_each(call, made):
    torn, odd, undated, bare, whole = fixed_runs(made, *[100] * 5)
    (torn / "receipt.json").write_text('{"format_version": 1, "sta')
    made.set(f"runs/{odd.name}/receipt.json", "throughput", [])
    made.set(f"runs/{undated.name}/receipt.json", "started_at", "yesterday")
    (bare / "receipt.json").unlink()
    ended = call("list", "--json")
    assert [x["run"][-4:] for x in json.loads(ended.stdout)] == [whole.name]
    assert ended.stderr.count("warning: Skipped a run: runs/new/attempt-0001/runs/000") == 4


def test_a_label_stays_text(call, released):
    labelled(released, released.root / "runs/0001", HOSTILE, "@one\ntwo")
    assert json.loads(call("list", "--json").stdout)[0]["label"] == HOSTILE
    (row,) = csv.DictReader(io.StringIO(call("list", "--csv").stdout))
    assert (row["label"], row["note"]) == ("'" + HOSTILE.replace("\x9b", "?"), "'@one\ntwo")
    labelled(released, released.root / "runs/0001", "[red]a\x1b[2J\nb")
    assert "[red]a?[2J b" in call("list").stdout


def test_without_runs_the_output_keeps_its_form(call):
    assert "There is no runs/ here" in call("list", status=2).stderr
    assert json.loads(call("list", ".", "--json").stdout) == []
    assert call("list", ".", "--csv").stdout.startswith("run,label,status,")
    call("list", ".", "--csv", "--json", status=2)
