import pytest

from coordinator.scenario.entries import read_file, read_options
from coordinator.scenario.reader import read_scenario
from shared.base.errors import Refusal


@pytest.fixture
def read(tmp_path):
    def read(content='size = "1G"', *options):
        path = tmp_path / "trial.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_scenario(path, read_file(path), read_options(options))

    return read


@pytest.fixture
def problems(read):
    def problems(*arguments):
        with pytest.raises(Refusal) as refusal:
            read(*arguments)
        return refusal.value.problems

    return problems
