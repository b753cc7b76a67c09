import math

from hypothesis import given
from hypothesis import strategies as st

from shared.latency import Histogram

MICROS = st.lists(st.integers(0, 10**9), min_size=1, max_size=200)


def seconds(micros):
    return [(value + 0.5) / 1e6 for value in micros]


@given(MICROS, st.sampled_from([50, 90, 99, 100]))
def test_a_percentile_is_never_low_and_under_one_percent_high(micros, percent):
    exact_ms = sorted(micros)[math.ceil(len(micros) * percent / 100) - 1] / 1000
    assert exact_ms <= Histogram.of(seconds(micros)).percentile_ms(percent) <= exact_ms * 1.008


@given(MICROS, MICROS)
def test_histograms_add_up(first, second):
    total = Histogram.of(seconds(first))
    total.add(Histogram.of(seconds(second)))
    assert total == Histogram.of(seconds(first + second))


def test_an_empty_histogram_has_nulls_and_a_reason():
    summary = Histogram().summary_ms()
    assert summary["p99"] is None
    assert summary["reason"]
