"""What several rules of the diagnosis ask of a window.

A rule looks for one cause, and says nothing unless its evidence is there. The rules go by counts,
plans and medians where they can, since a busy machine distorts means.
"""

from collections.abc import Iterator

from coordinator.analysis.verdict.cautions import rate_is_met
from coordinator.evidence.conditions import Setting
from coordinator.evidence.observation import Diagnosis, ServerActivity, StatementTime, Tuning
from coordinator.evidence.window import EventResult, WindowResult
from coordinator.scenario.model import MOST_SESSIONS

BUSY_HOST = 0.85
IDLE_HOST = 0.7
DOMINANT_SHARE = 0.6  # Of statement time.
MOSTLY_THINKING = 0.8  # Of the customer sessions' time.
SEEN_WITHIN_S = 2  # What an event's command began may show so long after it has ended.

Causes = Iterator[Diagnosis]


def server_of(window: WindowResult) -> ServerActivity:
    return window.server_activity or ServerActivity()


def scenario_value(window: WindowResult, key: str) -> Setting:
    return window.conditions.scenario.get(key) if window.conditions else None


def is_of_a_search(window: WindowResult) -> bool:
    return scenario_value(window, "pressure.mode") in ("ceiling", "ramp")


def session_s(window: WindowResult) -> float:
    return window.concurrency * window.throughput.elapsed_seconds


def is_thinking(window: WindowResult) -> bool:
    """Whether pauses fill the time, by the median: a few hundred say little about their mean."""
    think_ms, busy_ms = 1000 * window.think_time_seconds, window.all_transactions.latency_ms.p50
    return busy_ms is not None and think_ms > MOSTLY_THINKING * (think_ms + busy_ms)


def is_paced(window: WindowResult) -> bool:
    return is_thinking(window) or bool(window.open_loop and rate_is_met(window.open_loop))


def cost_phrase(statement: StatementTime) -> str:
    each = "" if statement.mean_ms is None else f", at {statement.mean_ms:,.2f} ms each"
    return f"{statement.id} took {statement.time_share:.0%} of statement time{each}"


def sure_share(window: WindowResult, statement: StatementTime) -> float:
    """The statement's share of time, if its medians bear that out. Long waits do not move those."""
    total = sum(each.count * (each.p50_ms or 0) for each in window.statements)
    by_medians = statement.count * (statement.p50_ms or 0) / total if total else 0.0
    return min(statement.time_share, by_medians)


def event_at(window: WindowResult, second: int | None) -> EventResult | None:
    """The scenario's latest event that was running at the end of that second."""
    if second is None:
        return None
    running = (x for x in window.events if 0 <= second + 1 - x.second <= x.seconds + SEEN_WITHIN_S)
    return max(running, key=lambda each: each.second, default=None)


def event_sentence(event: EventResult) -> str:
    return f'That began with the scenario\'s event "{event.name}", which is the likely cause.'


def sessions_times(window: WindowResult, *factors: float) -> Tuning | None:
    counts = (min(max(1, int(window.concurrency * x)), MOST_SESSIONS) for x in factors)
    values: list[int | float] = [x for x in dict.fromkeys(counts) if x != window.concurrency]
    if not values:
        return None
    return Tuning("scenario", "pressure.concurrency", window.concurrency, values)
