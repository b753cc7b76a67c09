"""Oversized or damaged input, with 2 GB of address space, as under `ulimit -v 2000000`."""

import json
import os
import random
import resource
import subprocess
import sys

import pytest

from tests.coordinator.guard.evidence import INTERVALS, JOURNAL, OBJECTS, PLAN, RECEIPT, Evidence
from tests.support.cli import Tipoc
from tests.support.servers import ROOT, url_of

FULL = pytest.mark.full  # The guard hashes all 3 GB.


def little_memory():
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (2_000_000 * 1024,) * 2)


def command(name, root, *arguments):
    result = subprocess.run(
        [sys.executable, "-m", f"coordinator.{name}.cli", "--attempt-root", root, *arguments],
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        preexec_fn=little_memory,
    )
    assert "Traceback" not in result.stderr, result.stderr[-2000:]
    return result


def objections(evidence):
    result = command("guard", evidence.root, "--json")
    assert result.returncode == 1
    return " ".join(x["detail"] for x in json.loads(result.stdout)["checks"] if not x["passed"])


@pytest.fixture
def kept(tmp_path):
    return Evidence(tmp_path / "attempt")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (RECEIPT, "has 3G, and may have at most 72M"),
        ("prepare.json", "has 3G, and may have at most 64M"),
        pytest.param(JOURNAL, "is longer than a line of evidence may be: 8M", marks=FULL),
        pytest.param(INTERVALS, "is longer than a line of evidence may be: 8M", marks=FULL),
        pytest.param(OBJECTS, "is longer than a line of evidence may be: 8M", marks=FULL),
    ],
)
def test_the_guard_names_a_file_of_3_gb(kept, name, said):
    os.truncate(kept.root / name, 3 * 2**30)
    assert f"{name} {said}" in objections(kept)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_the_largest_comparisons_receipt_is_admitted_and_too_little_memory_is_named(kept):
    kept.set(PLAN, "mode", "compare")
    kept.set(PLAN, "scenario/compare/pairs", 1000)
    os.truncate(kept.root / RECEIPT, 3 * 2**30)
    assert f"{RECEIPT} does not fit in memory" in objections(kept)


@pytest.mark.parametrize(
    ("name", "key"), [(RECEIPT, "throughput"), ("manifest.json", "plan"), (JOURNAL, "attempt_id")]
)
def test_the_guard_names_a_file_with_a_value_nested_1000_deep(kept, name, key):
    path, nested = kept.root / name, "[" * 1000 + "]" * 1000
    path.write_text(path.read_text().replace(f'"{key}":', f'"{key}":{nested},"was":', 1))
    said = objections(kept)
    assert f"{name} nests" in said
    assert "over 64 deep" in said


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ("window_opened", "holds more than a run can: 2,000 windows"),
        ("lease_granted", "breaks the rules of leases over 1,000 times"),
    ],
)
def test_a_journal_that_repeats_a_line_without_end_is_cut_short(kept, event, said):
    with kept.editing(JOURNAL) as entries:
        entries += [next(each for each in entries if each["event"] == event)] * 2001
    assert f"{JOURNAL} {said}" in objections(kept)


@FULL
@pytest.mark.parametrize(("rows", "admitted"), [(7 * 86400, True), (7 * 86400 + 1, False)])
def test_intervals_may_hold_a_window_of_a_week_and_no_more(kept, rows, admitted):
    header, row, _ = (kept.root / INTERVALS).read_text().splitlines(keepends=True)
    (kept.root / INTERVALS).write_text(header + row * rows)
    said = objections(kept)
    assert ("does not hold each of the window's 2 seconds once" in said) is admitted
    assert (f"{INTERVALS} holds more than a run can" in said) is not admitted


@pytest.mark.full
def test_random_bytes_in_the_runtime_pointer_are_named_and_no_dead_end(mariadb, tmp_path):
    cli = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(mariadb.unused_database())}"')
    cli.passes("init")
    pointer = cli.root / "data" / "runtime"
    pointer.write_bytes(random.Random(1).randbytes(200))
    for size in (200, 3 * 2**30):
        os.truncate(pointer, size)
        watched = command("monitor", cli.root, "--once")
        assert watched.returncode == 2
        assert f"{pointer} is damaged" in watched.stderr
        assert f"{pointer} is damaged" in cli.refuses("cleanup", preexec_fn=little_memory)
    pointer.unlink()
    cli.passes("cleanup")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("a." * 31_999 + "a = 1", "has a key of over 100 dotted parts"),
        ("[" + "'a' . " * 9_000 + "a]", "has a key of over 100 dotted parts"),
        ("seed = 0x" + "f" * 5000, "A number has at most 30 digits"),
        ("pressure.steps = [0o" + "7" * 9000 + "]", "A number has at most 30 digits"),
        ("name = 0x" + "f" * 5000, "A number has at most 30 digits"),
    ],
    ids=["dotted key", "dotted table", "seed", "steps", "name"],
)
def test_a_scenario_past_a_limit_is_refused_by_name(tmp_path, line, said):
    cli = Tipoc(tmp_path, f'size = "10M"\n{line}\n')
    message = cli.refuses("init", "--dry-run", preexec_fn=little_memory)
    assert message.startswith("error: trial.toml")
    assert said in message
    assert len(message) < 300


def test_the_same_limits_hold_for_set(tmp_path):
    cli = Tipoc(tmp_path)
    table = "target.session={" + "a." * 31_999 + "a = 1}"
    assert "over 100 dotted" in cli.refuses("init", "--set", table, preexec_fn=little_memory)
    assert "at most 30 digits" in cli.refuses("run", "--set", "seed=0x" + "f" * 5000)


def test_a_plan_of_too_many_objects_is_refused_and_the_largest_size_is_not(tmp_path):
    cli = Tipoc(tmp_path, 'size = "1P"\nprepare.layout_version = 2')
    tiny = ("--set", "prepare.csv_object_target_bytes=64K")
    for arguments in (tiny, (*tiny, "--dry-run")):
        message = cli.refuses("init", *arguments, preexec_fn=little_memory)
        assert "trial.toml: size 1P in objects of 64K" in message
        assert "an attempt may have 20,000,000" in message
    assert list(tmp_path.iterdir()) == [cli.scenario]
    assert cli.passes("init", "--dry-run")["plan"]["object_count"] > 5_000_000
