import pytest

from tests.coordinator.guard.evidence import Evidence
from tests.coordinator.guard.synthetic import Synthetic


@pytest.fixture
def kept(tmp_path):
    return Evidence(tmp_path / "copied here")


@pytest.fixture
def synthetic(tmp_path):
    return Synthetic(tmp_path / "synthetic")


@pytest.fixture
def present(kept):
    return kept.under_present_rules()
