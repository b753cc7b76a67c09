"""The look of every chart, and its way into the page as inline SVG."""

import io
import re
from contextlib import AbstractContextManager
from typing import Any, Literal

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coordinator.report.formats import plain

# style.css has the same colours, for the legends.
INK, GREY, RULE = "#1b2430", "#5b6675", "#e1e5eb"
DARK, MID, PALE, AMBER, RED = "#17457a", "#5b8fc7", "#c3d6ec", "#b86e00", "#b3261e"
WIDTH_IN = 9.0
_TOP_IN, _BOTTOM_IN, _RIGHT_IN, _GAP_IN = 0.26, 0.46, 0.25, 0.55
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays text, in the page's own font.
    "svg.hashsalt": "tipoc",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 9,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "grid.color": RULE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "ytick.left": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 5.5,
}


def styled() -> AbstractContextManager[None]:
    """Our look, whatever the user's matplotlibrc says."""
    defaults: dict[Any, Any] = dict(matplotlib.rcParamsDefault)
    del defaults["backend"]
    return matplotlib.rc_context(defaults | _STYLE)


def panels(*titles: str, height_in: float, left_in: float = 0.7) -> list[Axes]:
    """One above the other. Margins are fixed, since a layout engine would double the cost."""
    total_in = _TOP_IN + len(titles) * (height_in + _GAP_IN) - _GAP_IN + _BOTTOM_IN
    figure = Figure(figsize=(WIDTH_IN, total_in))
    made = []
    for number, title in enumerate(titles, 1):
        bottom_in = _BOTTOM_IN + (len(titles) - number) * (height_in + _GAP_IN)
        width = 1 - (left_in + _RIGHT_IN) / WIDTH_IN
        box = left_in / WIDTH_IN, bottom_in / total_in, width, height_in / total_in
        made.append(figure.add_axes(box))
        made[-1].set_title(title)
    return made


def from_zero(
    axes: Axes, name: Literal["x", "y"], highest: float, unit: str = "", most_ticks: int = 0
) -> None:
    """Every measured quantity is drawn on a linear axis that starts at zero."""
    most_ticks = most_ticks or (5 if name == "y" else 8)
    ticks = MaxNLocator(most_ticks, steps=[1, 2, 2.5, 5, 10]).tick_values(0, highest * 1.1 or 1)
    axis = axes.yaxis if name == "y" else axes.xaxis
    axis.set_ticks(ticks, [f"{plain(tick)}{unit}" for tick in ticks])
    axes.set(**{f"{name}lim": (0, ticks[-1])})
    axis.grid(True)


def inline(axes: Axes, description: str) -> Markup:
    figure, text = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    body = text.getvalue().partition("<svg")[2].partition(">")[2]
    body = re.sub(r'(?<=<g) id="[^"]*"', "", body)  # They would recur from chart to chart.
    body = re.sub(r"\s+", " ", re.sub(r"(?<=\d\.\d\d)\d{4}\b", "", body))
    width, height = figure.get_size_inches() * 72
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:.0f} {:.0f}">')
    return opening.format(description, width, height) + Markup(body)
