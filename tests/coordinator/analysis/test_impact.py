import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordinator.analysis.impact import impact_sentence, spans_of
from coordinator.evidence.events import Marked, PressureChanged
from coordinator.evidence.window import EventResult, Impact, ImpactFigures
from coordinator.run.parts.event_impact import SpanLatencies
from shared.protocol.latency import Histogram


def rows(events, window_s, journal=()):
    found = spans_of(events, journal, window_s)
    return [[x and (x.counted.start, x.counted.stop) for x in spans] for spans in found]


@pytest.mark.parametrize(
    ("events", "window_s", "expected"),
    [
        ([(100.002, 141.4)], 300, [[(40, 100), (100, 141), (142, 202)]]),
        ([(5.5, 9.5)], 12.9, [[(0, 5), (6, 9), (10, 12)]]),
        ([(0.001, 0.3)], 10, [[None, None, (1, 10)]]),
        ([(5, 6.9)], 8, [[(0, 5), None, None]]),
        ([(5, 500)], 10, [[(0, 5), (5, 10), None]]),
        ([(3, 5.5), (9, 12)], 20, [[(0, 3), (3, 5), (6, 9)], [(6, 9), (9, 12), (12, 20)]]),
        ([(3, 15), (6, 9)], 20, [[(0, 3), (3, 15), (15, 20)], [None, (6, 9), None]]),
        ([(3.01, 6), (3.02, 6)], 9, [[(0, 3), (3, 6), (6, 9)]] * 2),
    ],
)
def test_the_seconds_before_during_and_after(events, window_s, expected):
    assert rows(events, window_s) == expected


def test_latency_takes_in_the_second_in_which_held_up_work_ends():
    [spans] = spans_of([(5, 8.2)], (), 20)
    assert (spans.during.counted, spans.during.timed) == (range(5, 8), range(5, 9))


def test_only_seconds_of_one_pressure_are_compared():
    def changed(second):
        return PressureChanged(second, 4, None, False)

    journal = [changed(4), Marked(7, "look"), changed(17)]
    assert rows([(10, 13)], 30, journal) == [[(4, 10), (10, 13), (13, 17)]]
    assert rows([(10, 13)], 30, [changed(11)]) == [[None, (10, 13), (13, 30)]]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0, 400), st.floats(0, 300)), max_size=4))
def test_merging_old_seconds_changes_no_span(timings):
    events, latencies = [(start, start + length) for start, length in timings], SpanLatencies()
    for second in range(450):
        now_s = second + 1.5
        so_far = [(s, e if e < now_s else math.inf) for s, e in events if s < now_s]
        latencies.add(second, Histogram.of([second / 100]), spans_of(so_far, (), second + 1))
    assert len(latencies.blocks) <= 121 + 6 * len(events)
    for span in (span for spans in spans_of(events, (), 450) for span in spans if span):
        assert latencies.of(span) == Histogram.of([second / 100 for second in span.timed])


def part(rate, p99_ms):
    return ImpactFigures(
        second=0, seconds=9, transactions_per_second=rate, p99_ms=p99_ms, max_ms=p99_ms
    )


USUAL = part(1000, 18.2)


@pytest.mark.parametrize(
    ("seconds", "impact", "said"),
    [
        (
            41.3,
            Impact(USUAL, part(770, 95.1), None),
            "took 41 s; throughput fell 23%, and p99 rose from 18 to 95 ms.",
        ),
        (
            3,
            Impact(USUAL, part(1001, 18.4), part(1100, 9.96)),
            "took 3 s; throughput held, and p99 stayed at 18 ms. Afterwards, throughput was 10% "
            "higher than before, and p99 was 10 ms.",
        ),
        (
            95,
            Impact(USUAL, part(0, None), None),
            "took 95 s, and outlasted the window; throughput fell 100%, and no transaction ended.",
        ),
        (
            0.24,
            Impact(USUAL, None, None),
            "took 0.2 s; too little of it was measured to tell its cost.",
        ),
        (
            5,
            Impact(None, USUAL, USUAL),
            "took 5 s; throughput was 1,000 transactions a second, and p99 was 18 ms, with too "
            "little time before it to compare.",
        ),
        (
            5,
            Impact(part(0, None), USUAL, None),
            "took 5 s; throughput was 1,000 transactions a second, and p99 was 18 ms.",
        ),
        (5, None, "took 5 s."),
    ],
)
def test_the_sentence(seconds, impact, said):
    event = EventResult(0, seconds, None, name="add index", program="", second=10, impact=impact)
    assert impact_sentence(event, 100) == f"add index {said}"
