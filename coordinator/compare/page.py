"""The report.html of a comparison of two servers."""

from coordinator.analysis.diagnosis.differences import account_for_pairs
from coordinator.compare.fairness import departures_of_sides
from coordinator.evidence.experiments import LabelledWindow
from coordinator.evidence.server_comparison import ServerComparison
from coordinator.report import summary
from coordinator.report.charts import experiment_charts
from coordinator.report.page import templates


def draw_comparison(result: ServerComparison) -> str:
    last = {
        letter: LabelledWindow(f"pair {pair.number} {letter}", trial.window)
        for pair in result.pairs
        for letter, trial in pair.trials()
        if trial.window
    }
    page = templates().get_template("comparison.html")
    return page.render(
        experiment=result,
        comparison=result.comparison,
        account=account_for_pairs(result.pairs),
        departures=departures_of_sides(result),
        last=last,
        featured=[last[letter] for letter in sorted(last)],
        measured=bool(last),
        summary=summary,
        experiment_charts=experiment_charts,
    )
