from hypothesis import given
from hypothesis import strategies as st

from coordinator.audit.scope import ROWS_IN_A_RANGE, spans_within

BLOCK = ROWS_IN_A_RANGE // 4


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=8))
def test_spans_cover_each_granted_id_once(blocks):
    spans = [span.keys for span in spans_within((a * BLOCK, b * BLOCK) for a, b in blocks)]
    covered = [start // BLOCK for keys in spans for start in range(keys.first, keys.stop, BLOCK)]
    assert covered == sorted({block for first, stop in blocks for block in range(first, stop)})
    assert all(0 < keys.stop - keys.first <= ROWS_IN_A_RANGE for keys in spans)
