"""What follows for a window's queries, from its scenario and from its other figures."""

import re

from coordinator.evidence.queries import AnalyticQuery, Analytics, QueryRecord, Staleness
from coordinator.evidence.side_files import Plan
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import PressureSettings
from coordinator.scenario.queries.analytics import ANALYTICS
from coordinator.scenario.queries.declarations import lanes_of, statement_ids_of
from coordinator.scenario.urls import parse_url
from shared.base.phrases import counted


def planned_queries(pressure: PressureSettings) -> dict[str, QueryRecord]:
    """Their records, before anything is measured."""
    settings = pressure.running_queries | {
        name: lane.settings for lane in lanes_of(pressure) for name in lane.names
    }
    return {
        name: QueryRecord(
            weight=each.weight or None,
            sessions=each.sessions or None,
            rate=each.rate if each.sessions else None,
            writes=each.writes,
            statements=list(ids),
            addresses=[parse_url(url).address for url in each.url] if each.sessions else [],
        )
        for name, ids in statement_ids_of(pressure).items()
        for each in [settings[name]]
    }


def analytics_of(window: WindowResult, sessions: int, staleness: Staleness) -> Analytics:
    queries = [
        AnalyticQuery(
            name=name,
            checks_invariant=bool(analytic.invariant),
            count=figures.count,
            p50_ms=figures.latency_ms.p50,
            max_ms=figures.latency_ms.max,
            engines=window.queries[name].engines,
        )
        for name, analytic in ANALYTICS.items()
        for figures in [window.transactions[name]]
    ]
    seconds, count = window.throughput.elapsed_seconds, sum(each.count for each in queries)
    return Analytics(
        sessions=sessions,
        queries_per_hour=3600 * count / seconds if seconds else 0.0,
        queries=queries,
        staleness_seconds=staleness,
    )


def analytics_sentence(analytics: Analytics) -> str:
    age, sessions = analytics.staleness_seconds, counted(analytics.sessions, "session")
    text = f"{analytics.queries_per_hour:,.0f} queries an hour in {sessions}"
    if engines := sorted({engine for each in analytics.queries for engine in each.engines}):
        text += f", from {' and '.join(engines)}"
    if age.median is None or age.max is None:
        return f"{text}. Staleness is unknown: {age.reason}."
    return f"{text}. Staleness was {age.median:.2f} s at the median, and {age.max:.2f} s at most."


def engines_in(plan: Plan) -> set[str]:
    """TiDB's plans name each step's engine in its task, as in mpp[tiflash]."""
    tasks = (dict(zip(plan.columns, step, strict=False)).get("task") for step in plan.steps)
    return {found[1] for task in tasks if (found := re.search(r"\[(\w+)]", task or ""))}
