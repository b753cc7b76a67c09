import shutil

import pytest
from click.testing import CliRunner

from coordinator.guard.cli import guard as guard_command
from coordinator.results.cli import results
from tests.coordinator.guard.evidence import Evidence
from tests.coordinator.guard.synthetic import Synthetic
from tests.coordinator.results.stored import COMPARED, compared_servers


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Runs tipoc-results in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        ended = CliRunner().invoke(results, [*map(str, words)], catch_exceptions=False)
        assert ended.exit_code == status, ended.output
        return ended

    return call


@pytest.fixture
def guard(call):
    """Runs tipoc-guard there, and gives what it said, on one line."""

    def guard(*words, status=0):
        ended = CliRunner().invoke(guard_command, [*map(str, words)], catch_exceptions=False)
        assert ended.exit_code == status, ended.output
        return " ".join(ended.output.split())

    return guard


@pytest.fixture(scope="session")
def kept_comparison(tmp_path_factory):
    runs = tmp_path_factory.mktemp("engineers-home") / "runs"
    compared_servers(runs)
    return runs


@pytest.fixture
def comparison(kept_comparison, tmp_path):
    """The folder of a comparison in which `near` is faster than `far`, copied with both."""
    return shutil.copytree(kept_comparison, tmp_path / "runs", dirs_exist_ok=True) / COMPARED


@pytest.fixture
def released(tmp_path):
    return Evidence(tmp_path / "runs/old/attempt-0001")


@pytest.fixture
def made(tmp_path):
    return Synthetic(tmp_path / "runs/new/attempt-0001")
