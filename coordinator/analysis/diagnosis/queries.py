"""Queries with sessions of their own are a load beside the trading, and no part of its time."""

from attrs import evolve

from coordinator.analysis.diagnosis.window_facts import Causes, is_paced
from coordinator.evidence.observation import Diagnosis
from coordinator.evidence.window import WindowResult

MUCH_TIME = 0.3  # Of all statements' time.


def of_the_trading(window: WindowResult) -> WindowResult:
    """With only the trading's statements, and their shares of its time."""
    aside = {id for name in window.aside for id in window.queries[name].statements}
    if not (aside and window.concurrency):
        return window
    own = [each for each in window.statements if each.id not in aside]
    total = sum(each.time_share for each in own) or 1
    return evolve(window, statements=[evolve(x, time_share=x.time_share / total) for x in own])


def queries_beside(window: WindowResult) -> Causes:
    """It takes the window with all of its statements."""
    queries = (window.queries[name] for name in window.aside)
    ids = {id for each in queries if each.on_target for id in each.statements}
    timed = [each for each in window.statements if each.id in ids]
    share = sum(each.time_share for each in timed)
    if share >= MUCH_TIME and window.concurrency and not is_paced(window):
        yield Diagnosis(
            "other_load",
            f"Queries with sessions of their own took {share:.0%} of statement time, and "
            f"{timed[0].id} the most. To see what they cost the trading, compare with a side "
            "that gives them no sessions.",
            timed[0].id,
        )
