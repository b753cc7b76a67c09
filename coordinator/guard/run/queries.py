"""A window's queries are its scenario's, and the analytics' figures follow from their counts."""

from attrs import evolve

from coordinator.analysis.queries import analytics_of, planned_queries
from coordinator.evidence.window import WindowResult
from coordinator.guard.checks import require, require_same, require_same_fields
from coordinator.scenario.model import PressureSettings
from shared.workload.transaction_types import TransactionType


def require_known_types(stated: WindowResult) -> None:
    """Only under today's rules, since another release may have other built-in types."""
    unknown = sorted(stated.transactions.keys() - set(TransactionType) - stated.queries.keys())
    require(not unknown, f"{', '.join(unknown[:3])} is neither a built-in type nor a query.")


def require_planned_queries(stated: WindowResult, pressure: PressureSettings, plan: str) -> None:
    planned = planned_queries(pressure)
    for names in (stated.queries.keys(), stated.transactions.keys() & planned.keys()):
        require_same("The list of queries", sorted(names), sorted(planned), plan)
    for name, given in stated.queries.items():
        declared = evolve(given, on_target=True, cut_off=0, engines=[])
        require_same_fields(f"queries.{name}", declared, planned[name], plan)
    analytics, sessions = stated.analytics, pressure.analytics.sessions
    require_same("Having analytics", bool(analytics), bool(sessions), plan)
    if analytics:
        due = analytics_of(stated, sessions, analytics.staleness_seconds)
        require(analytics == due, "Its analytics do not follow from its transactions.")
