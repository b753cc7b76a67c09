"""The chart engine, on made-up figures."""

import re
from html import unescape

from hypothesis import given, settings
from hypothesis import strategies as st

from coordinator.report.charts.chart import (
    Axis,
    Box,
    Chart,
    Dot,
    Line,
    Panel,
    Rule,
    categories,
    from_zero,
    shaded,
    stepped,
)
from coordinator.report.page import templates
from tests.coordinator.report.runs import MARKUP

PERCENT = Axis(0, 100, {})


def drawn(*panels, description="", **more):
    return templates().get_template("chart.html").module.draw(Chart(description, panels, **more))


@settings(derandomize=True, deadline=None)
@given(st.just(0) | st.floats(1e-4, 1e9), st.integers(3, 10))
def test_an_axis_starts_at_zero_and_holds_its_highest_figure_in_few_steps(highest, most_steps):
    axis = from_zero(highest, most_steps)
    assert (axis.at(0), axis.ticks[0]) == (0, "0")
    assert not highest or 40 < axis.at(highest) < 100
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= most_steps + 1


def test_steps_break_at_a_gap_and_at_an_unknown_value_but_not_at_zero():
    line = stepped("dark", [(0, 1, 10), (1, 2, 0), (2, 3, None), (3, 4, 20), (5, 6, 20)])
    assert Panel("", PERCENT, PERCENT).path(line) == "M0 90H1V100H2M3 80H4M5 80H6"


def test_spans_that_touch_become_one():
    assert [box.x for box in shaded("stall", [(1, 2), (2, 3), (5, 6)])] == [(1, 3), (5, 6)]


def test_shapes_lie_at_their_figures():
    panel = Panel(
        "",
        Axis(1, 16, {}, is_log=True),
        Axis(0, 200, {}),
        lines=[Line("dark", [[(1, 0), (4, 50)]])],
        boxes=[Box("interval", y=(100, 120)), Box("mid", (2, 4), (0, 50))],
        rules=[Rule("limit", (150, 150))],
        dots=[Dot("red", 8, 20)],
    )
    html = drawn(panel)
    for shape in (
        'class="dark" d="M0 100L50 75"',
        'class="interval" x="0.0%" y="40.0%" width="100.0%" height="10.0%"',
        'class="mid" x="25.0%" y="75.0%" width="25.0%" height="25.0%"',
        'class="limit" x1="0.0%" x2="100.0%" y1="25.0%" y2="25.0%"',
        'class="red" cx="75.0%" cy="90.0%"',
    ):
        assert shape in html


def test_a_narrow_chart_labels_fewer_ticks():
    html = drawn(Panel("", categories([f"{n}00" for n in range(1, 21)]), PERCENT))
    labels = re.findall(r'class="label (.*?)".*?>(\d+)</text>', html)
    assert [int(text) for widths, text in labels if "wide" in widths] == [*range(100, 2001, 200)]
    assert [int(text) for widths, text in labels if "narrow" in widths] == [*range(100, 2001, 300)]


def test_users_text_stays_text_and_charts_share_no_id():
    axis = categories([MARKUP], MARKUP)
    lines, rules = [Line("dark", [], MARKUP)], [Rule("limit", (0, 0), label=MARKUP)]
    spans = [Box("stall", name=f"{MARKUP}.")]
    html = drawn(Panel(MARKUP, axis, axis, lines, rules=rules), description=MARKUP, spans=spans)
    assert not re.search("<script|<img| id=", html)
    assert unescape(str(html)).count(MARKUP) == 8
