"""The server's charts, under throughput and on its axis. No text of a user's is drawn in them."""

from math import isnan

from markupsafe import Markup

from coordinator.report.drawing import AMBER, DARK, RED, from_zero, inline, panels
from coordinator.report.evidence import Evidence
from coordinator.report.formats import plain
from coordinator.report.server_series import PANELS, series_of
from coordinator.report.timeline import Timeline
from coordinator.report.window_charts import mark_faults, timeline_series


def over_time(evidence: Evidence, line: Timeline) -> Markup:
    """A panel in which nothing happened is left out."""
    drawn = {"Statements a second": {"": timeline_series(line, "mean_qps")}}
    for panel in PANELS:
        series = {name: series_of(evidence, line, each) for name, each in panel.figures.items()}
        if any(value > 0 for _, values in series.values() for value in values):
            drawn[panel.title] = series
    all_axes = panels(*drawn, height_in=0.8)
    for axes, (title, series) in zip(all_axes, drawn.items(), strict=True):
        for (name, (times, values)), colour in zip(
            series.items(), (DARK, AMBER, RED), strict=False
        ):
            axes.plot(times, values, color=colour, label=name, clip_on=False)
        known = (value for _, values in series.values() for value in values if not isnan(value))
        from_zero(axes, "y", 90 if "%" in title else max(known, default=0), most_ticks=3)
        axes.set_xlim(0, line.length_s)
        axes.xaxis.set_major_formatter(lambda value, _: plain(value))
        mark_faults(axes, line, numbered=False)
        if len(series) > 1:
            axes.legend(
                loc="lower right",
                bbox_to_anchor=(1, 1),
                ncols=3,
                frameon=False,
                borderpad=0,
                borderaxespad=0.2,
            )
    all_axes[-1].set_xlabel("Measured time, s")
    return inline(all_axes[0], "The server's activity over time")
