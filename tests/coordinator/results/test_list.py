import csv
import io
import json
import os
from pathlib import Path

import pytest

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


def test_runs_are_found_by_label_status_mode_and_age(call, made):
    first, second = fixed_runs(made, 100, 200)
    (slow,) = fixed_runs(made, 300, minimum=1000)
    made.steps("ceiling", {1: 100, 2: 200})
    for folder, label in ((first, "Pool 8G"), (second, "other"), (slow, "pool 16G")):
        labelled(made, folder, label)

    def found(*words):
        numbers = [x["run"][-1] for x in json.loads(call("list", "--json", *words).stdout)]
        lines = call("list", *words).stdout.splitlines()[1:]
        assert [x.split()[0][-1] for x in lines] == [*dict.fromkeys(numbers)]
        return "".join(numbers)

    assert found("--label", "POOL") == "13"
    assert found("--label", "pool", "--status", "pass") == "1"
    assert found("--status", "fail", "--status", "rejected") == "3"
    assert found("--mode", "ceiling") == found("--last", 1) == "44"
    assert found("--mode", "fixed", "--last", 2) == "23"
    assert found("--last", 99) == "12344"
    assert found("--label", "nothing") == ""
    for words in (("--last", 0), ("--status", "passed"), ("--mode", "fast")):
        call("list", *words, status=2)


def test_a_row_has_the_main_cause_and_each_types_p99(call, released):
    causes = [{"code": code, "text": f"It is {code}."} for code in ("lock_waits", "server_cpu")]
    released.set("runs/0001/receipt.json", "diagnosis", causes)
    (row,) = json.loads(call("list", "--json").stdout)
    assert (row["main_cause"], row["main_cause_text"]) == ("lock_waits", "It is lock_waits.")
    assert " pass    lock_waits" in call("list").stdout
    types = released.read("runs/0001/receipt.json")["transactions"]
    due = {f"{x}_p99_ms": y["latency_ms"]["p99"] for x, y in types.items() if x != "trade_cleanup"}
    assert {name: x for name, x in row.items() if name.endswith("_p99_ms")} == due
    assert len(set(due.values())) > 5


def test_latest_is_the_run_that_began_last_however_it_ended(call, made, released):
    first, _ = fixed_runs(made, 100, 200)
    made.set("runs/0002/receipt.json", "started_at", "2026-12-26T00:00:00+00:00")
    made.reseal()
    shown = call("show", "latest")
    assert "Run:      runs/new/attempt-0001/runs/0002," in shown.stdout
    assert "The latest run is runs/new/attempt-0001/runs/0002." in shown.stderr
    found = json.loads(call("diff", "-a", first, "-b", "latest", "--json").stdout)
    assert found["comparison"]["median_ratio"] == pytest.approx(2)
    assert "1 other run" in call("export", "latest", "-o", "x.tgz").stderr
    (newer := released.root / "runs/0002").mkdir()
    os.utime(newer, (2**31, 2**31))
    assert "runs/0002 has no receipt.json" in call("show", "latest", status=2).stderr
    Path("latest").symlink_to(first)
    assert "Run:      latest," in call("show", "latest").stdout


def test_without_a_run_there_is_no_latest(call):
    assert "none is the latest" in call("show", "latest", status=2).stderr


def test_a_ramps_steps_stand_beneath_it(call, made):
    made.steps("ramp", {1: 100, 4: 300})
    _, run, *steps = call("list").stdout.splitlines()
    assert " ramp " in run
    assert [x.split()[:4] for x in steps] == [["step", "1", "1", "100"], ["step", "2", "4", "300"]]
