import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.evidence.snapshot import LATENCY_BOUNDS_S
from coordinator.run.figures import latency_of
from shared.protocol import wire
from shared.protocol.latency import Histogram
from shared.protocol.tallies import TransactionTally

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


@given(MICROS)
def test_prometheus_buckets_never_look_better_and_are_under_one_percent_worse(micros):
    histogram = Histogram.of(seconds(micros))
    counts = histogram.counts_within(LATENCY_BOUNDS_S)
    for bound_s, count in zip(LATENCY_BOUNDS_S, counts, strict=True):
        surely = sum(value * 1.008 / 1e6 <= bound_s for value in micros)
        assert surely <= count <= sum(value / 1e6 <= bound_s for value in micros)
    assert histogram.total_s() == pytest.approx(sum(micros) / 1e6, rel=0.008)
    assert (Histogram().counts_within([1]), Histogram().total_s()) == ([0], 0)


def test_an_empty_histogram_has_nulls_and_a_reason():
    summary = latency_of(Histogram())
    assert summary.p99 is None
    assert summary.reason


def test_many_histograms_add_up_after_crossing_the_wire():
    parts = [seconds(range(start, 9000, 97)) for start in range(600)]
    total = Histogram()
    for part in [*parts, []]:
        frame = wire.encode(1, TransactionTally(latency=Histogram.of(part)))
        total.add(wire.decode(frame, TransactionTally)[1].latency)
    assert total == Histogram.of([value for part in parts for value in part])
    assert total != Histogram.of(parts[0])


@pytest.mark.parametrize("raw", [[], {"parts": [""]}, {"parts": ["AQID"]}, {"parts": [5]}, 7])
def test_a_misshapen_histogram_is_junk(raw):
    frame = wire.to_text([wire.VERSION, "TransactionTally", 1, {"latency": raw}]).encode()
    with pytest.raises(wire.Junk):
        wire.decode(frame, TransactionTally)


@given(st.lists(st.integers(0, 10**12), max_size=20))
def test_a_histogram_comes_back_as_it_went(micros):
    sent = Histogram.of(seconds(micros))
    received = wire.from_text(wire.to_text(sent), Histogram)
    assert latency_of(received) == latency_of(sent)
