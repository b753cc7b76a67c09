import os
from pathlib import Path

import pytest

from coordinator.scenario.model import SideNames
from tests.coordinator.guard.evidence import RECEIPT
from tests.coordinator.report.runs import Page
from tests.coordinator.results.stored import HOSTILE, fixed_runs, killed, labelled


def drawn(call, folder):
    return call("show", folder, "--html", "again.html").stdout, Page(Path("again.html"))


def test_a_released_run_is_shown_and_drawn_with_its_label_as_text(call, released, monkeypatch):
    folder = released.root / "runs/0001"
    labelled(released, folder, HOSTILE, "<b>first</b>\nsecond")
    said, page = drawn(call, folder)
    for text in (said, page.text):
        assert HOSTILE.replace("\x9b", "?") in text
        assert "<b>first</b>" in text
        assert "13,112" in text
    assert "<script" not in page.html
    assert not (folder / "report.html").exists()
    monkeypatch.chdir(folder)
    assert "The run passed, by the rules of an earlier release." in call("show", ".").stdout


@pytest.mark.parametrize("measured", [True, False])
def test_a_killed_run_is_shown_and_drawn(call, made, measured):
    (folder,) = fixed_runs(made, 700)
    killed(made, folder, measured)
    said, page = drawn(call, folder)
    assert "The run was interrupted." in said
    assert ("over 2 s (partial)" in said) == measured
    assert page.says("verdict").startswith("Interrupted")


def test_a_comparison_goes_by_its_sides_names(call, made):
    made.compare(SideNames("<i>ours", "theirs"), a=1000, b=800)
    said, page = drawn(call, made.root / "runs/0001")
    for text in (said, page.says("verdict"), made.judge().runs[0].detail):
        assert "<i>ours is 25.0% faster than theirs." in text
    assert page.says("verdict").startswith("<i>ours is faster")
    assert "<i>ours" not in page.html


def test_a_released_comparison_is_drawn_as_it_was_judged(call, made):
    with made.compare(a=1000, b=800).editing(RECEIPT) as receipt:
        for added in ("outcome", "a_name", "b_name", "paired"):
            del receipt["comparison"][added]
        receipt["comparison"]["summary"] = "NO-GO. As it was worded."
        receipt["build"] = "0" * 64
    made.judged_by(0)
    said, page = drawn(call, made.root / "runs/0001")
    assert "\nAs it was worded." in said
    assert page.says("verdict").startswith("A is faster As it was worded.")
    assert "interval 0.800 to 0.800" in page.text
    judgement = made.reseal().judge()
    assert judgement.valid
    assert "A is 25.0% faster than B" in judgement.runs[0].findings[-1].text


def test_mistakes_are_refused_and_overwrite_nothing(call, released):
    assert "is not a run's folder" in call("show", released.root, status=2).stderr
    receipt = released.root / RECEIPT
    before = receipt.read_bytes()
    assert "ends in .html" in call("show", receipt.parent, "--html", receipt, status=2).stderr
    assert (
        "Cannot use" in call("show", receipt.parent, "--html", receipt / "x.html", status=2).stderr
    )
    assert receipt.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "rows", "said"),
    [
        ("intervals.csv", 0, "longer than a line of evidence may be"),
        ("intervals.csv", 5000, "more lines than this run can have"),
        ("server.csv", 5000, "more lines than this run can have"),
    ],
)
def test_a_huge_file_of_seconds_is_refused_before_it_fills_the_memory(call, made, name, rows, said):
    (folder,) = fixed_runs(made, 700)
    (folder / name).write_text("window,second,address,seconds\n" + "1,0,db,1\n" * rows)
    if not rows:
        os.truncate(folder / name, 2**30)  # One endless line, which takes no disk.
    assert said in call("show", folder, status=2).stderr
