import pytest
from click.testing import CliRunner

from coordinator.results.cli import results
from tests.coordinator.guard.evidence import Evidence
from tests.coordinator.guard.synthetic import Synthetic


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
def released(tmp_path):
    return Evidence(tmp_path / "runs/old/attempt-0001")


@pytest.fixture
def made(tmp_path):
    return Synthetic(tmp_path / "runs/new/attempt-0001")
