import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.analysis.verdict.gaps import StallFinder, with_throughput_back
from coordinator.evidence.side_files import Second
from coordinator.evidence.window import Outage, Stall


def seconds(counts, waiting=(), held_back=()):
    return [
        Second(
            1,
            at,
            transactions=count,
            oldest_in_flight_ms=1000 * (at in waiting),
            held_back=at in held_back,
        )
        for at, count in enumerate(counts)
    ]


def stalls(*arguments, **flags):
    return StallFinder(seconds(*arguments, **flags)).stalls()


def test_a_stall_needs_two_seconds_of_waiting_in_which_a_tenth_or_less_finished():
    counts = [100, 10, 0, 100, 0, 100, 11, 11, 100, 100]
    assert stalls(counts, waiting=range(10)) == [Stall(1, 2)]


def test_a_window_that_is_mostly_or_wholly_a_stall_shows_it():
    assert stalls([100] * 4 + [0] * 11, waiting=range(4, 15)) == [Stall(4, 11)]
    assert stalls([0] * 5, waiting=range(5)) == [Stall(0, 5)]


def test_tokens_that_the_market_holds_back_are_waiting_work():
    assert stalls([100, 0, 0, 100], held_back=[1, 2]) == [Stall(1, 2, held_back=True)]


@given(st.lists(st.integers(0, 1000), max_size=40))
def test_idle_seconds_are_no_stall(counts):
    assert stalls(counts) == []


@pytest.mark.parametrize(
    ("after", "back_s"),
    [
        ([89, 90, 100, 85, 100, 95], 2.5),
        ([400, 30, 30, 30, 100, 100, 100, 100, 100], 5.5),  # A burst of queued work.
        ([100, 100, 0, 100, 100, 100, 100, 100], 4.5),
        ([100, 100, 100, 100], None),  # The window ended too soon to tell.
        ([89] * 9, None),
    ],
)
def test_throughput_is_back_once_it_stays_at_nine_tenths_of_the_earlier_rate(after, back_s):
    outage = Outage(endpoint="a", second=3.5, recovery_seconds=1, reason="", first_commit_seconds=1)
    found = with_throughput_back(outage, seconds([100, 100, 100, 50, 20, *after]))
    assert found.throughput_back_seconds == back_s
