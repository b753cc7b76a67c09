import pytest

from coordinator.evidence.codec import decode
from coordinator.evidence.world_state import OpenWindow, WorldState
from shared.base.errors import Refusal


def test_the_state_comes_back_and_a_damaged_one_is_refused_by_name(tmp_path):
    path = tmp_path / "world-state.json"
    state = WorldState(windows=77, open_window=OpenWindow("0001", 10**11, 3.0))
    state.write(tmp_path)
    assert WorldState.read(tmp_path) == state
    path.write_text(path.read_text().replace("77", '"many"'))
    with pytest.raises(Refusal, match=r"world-state\.json is damaged .*windows"):
        WorldState.read(tmp_path)


def test_the_first_releases_two_counters_stand_for_the_four():
    state = decode({"windows": 5, "windows_since_baseline": 2}, WorldState)
    assert (state.trade_id_blocks, state.token_streams) == (5, 2)
