from hypothesis import given
from hypothesis import strategies as st

from coordinator.evidence.codec import decode
from coordinator.evidence.snapshot import WindowView
from coordinator.monitor.terminal.charts import LEGEND_WIDTH, bar_rows, charts, round_up
from tests.coordinator.monitor.snapshots import second, window


def view(**fields):
    return decode(window(**fields), WindowView)


def test_bars_are_to_scale_from_zero():
    assert bar_rows([0, None, 0.01, 25, 50, 75, 100], 100, 2) == ["     ▄█", "  ▁▄███"]


@given(st.floats(1e-3, 1e9))
def test_the_scale_holds_its_highest_value_and_little_more(value):
    assert value <= round_up(value) <= 1.5001 * value


def test_a_stall_an_outage_and_a_loss_stand_at_their_own_seconds():
    seconds = [second(n) for n in range(40) if n != 7]
    seconds[3] = second(3, statements=0, p99_ms=None)
    seconds[14] = second(15, outage=True)
    lost = [{"worker": "w2", "second": 22.9}, {"worker": "w1", "second": None}]
    lines = charts(view(warmup_s=0, seconds=seconds, lost_workers=lost), 80, 6)
    speed, axis = (lines[n].plain[LEGEND_WIDTH:] for n in (2, -1))
    assert speed.rstrip() == "███ ███ " + "█" * 32
    assert (axis.index("x"), axis.index("▲ w2 lost"), axis.index("╵0:10")) == (15, 22, 10)


@given(st.integers(27, 300), st.integers(3, 20), st.floats(0.1, 500), st.integers(0, 400))
def test_charts_fill_their_room_and_no_more(width, height, duration_s, gone):
    seconds = [second(n) for n in range(-30, gone - 30)][-120:]
    lines = charts(view(duration_s=duration_s, seconds=seconds), width, height)
    assert len(lines) == height
    assert max(map(len, lines)) <= width
