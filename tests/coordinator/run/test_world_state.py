from types import SimpleNamespace

import pytest

from coordinator.run.world_state import OpenWindow, WorldState
from shared.errors import Refusal


def test_the_state_comes_back_and_a_damaged_one_is_refused_by_name(tmp_path):
    attempt, path = SimpleNamespace(root=tmp_path), tmp_path / "world-state.json"
    state = WorldState(windows=77, open_window=OpenWindow("0001", 10**11, 3.0))
    state.write(attempt)
    assert WorldState.read(attempt) == state
    path.write_text(path.read_text().replace("77", '"many"'))
    with pytest.raises(Refusal, match=r"world-state\.json is damaged .*windows"):
        WorldState.read(attempt)
