"""Slips that mypy must catch, made in a scratch copy of the source."""

import shutil
import subprocess
import sys

import pytest

from tests.support.servers import ROOT

# The file to spoil, the text to replace and its replacement, and where mypy must say what.
SLIPS = [
    (
        "coordinator/run/figures.py",
        " required_min_qps=",
        " requird_min_qps=",
        "coordinator/run/figures.py",
        "requird_min_qps",
    ),
    (
        "coordinator/experiments/stepping.py",
        "def run_ramp(",
        "def perform(",
        "coordinator/experiments/modes.py",
        "run_ramp",
    ),
    (
        "worker/emulators/lineage/draw_inputs.py",
        "case Card.TRADE_LOOKUP | Card.TRADE_UPDATE:",
        "case Card.TRADE_LOOKUP:",
        "worker/emulators/lineage/draw_inputs.py",
        '"assert_never" has incompatible type "Literal[TransactionType.TRADE_UPDATE]"',
    ),
]


@pytest.mark.full
def test_a_misspelt_field_a_mode_without_its_entry_point_and_a_missing_case_fail_mypy(tmp_path):
    for package in ("coordinator", "shared", "worker"):
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=skipped)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for name, old, new, _, _ in SLIPS:
        text = (tmp_path / name).read_text()
        assert text.count(old) == 1, name
        (tmp_path / name).write_text(text.replace(old, new))

    command = [sys.executable, "-m", "mypy"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    errors = [line for line in result.stdout.splitlines() if ": error: " in line]
    assert {line.partition(":")[0] for line in errors} == {slip[3] for slip in SLIPS}, result
    for *_, where, said in SLIPS:
        assert any(line.startswith(where) and said in line for line in errors), errors
