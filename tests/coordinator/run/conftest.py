import pytest

from tests.coordinator.run.windows import serving


@pytest.fixture
def fleet_server(tmp_path):
    with serving(tmp_path) as server:
        yield server
