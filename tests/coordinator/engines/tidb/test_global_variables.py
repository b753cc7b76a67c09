import pytest

from coordinator.engines.tidb.global_variables import collects_more


@pytest.mark.parametrize(
    ("name", "value", "text", "is_refused"),
    [
        ("tidb_gc_life_time", "24h0m0s", "10m", True),
        ("tidb_gc_life_time", "10m0s", "soon", True),
        ("tidb_gc_life_time", "10m0s", "10m", False),
        ("tidb_gc_life_time", "10m0s", "1h0m0s", False),
        ("tidb_gc_max_wait_time", "86400", "600", True),
        ("tidb_gc_enable", "OFF", "ON", True),
        ("tidb_gc_enable", "ON", "OFF", False),
        ("tidb_gc_enable", "ON", "ON", False),
        ("tidb_enable_async_commit", "OFF", "ON", False),
    ],
)
def test_garbage_collection_may_only_be_held_back(name, value, text, is_refused):
    assert collects_more(name, value, text) is is_refused
