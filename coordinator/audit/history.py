"""What the run's own history rows show of the order of events."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from coordinator.audit.jobs import run_jobs
from coordinator.audit.scope import spans_within
from coordinator.audit.trades import HISTORIES, TIME_FALLS
from coordinator.audit.walk import Offenders, Walk, total
from coordinator.evidence.window import CancelledBuys, TradeHistories
from coordinator.targets.target import Target
from shared.db.queries import Row

_CANCELLED_BUY = "CASE WHEN COALESCE(tt_is_sell, 0) = 0 THEN cancelled_at END"
_PATHS = Walk(
    key="th_t_id",
    source=f"""(
        SELECT histories.*, tt_is_sell,
            CONCAT_WS('>',
                CASE WHEN pending_at IS NOT NULL THEN 'PNDG' END,
                CASE WHEN submitted_at IS NOT NULL THEN 'SBMT' END,
                CASE WHEN completed_at IS NOT NULL THEN 'CMPT' END,
                CASE WHEN cancelled_at IS NOT NULL THEN 'CNCL' END
            ) AS statuses
        FROM {HISTORIES}
        LEFT JOIN trade ON t_id = th_t_id AND {{scope[t_id]}}
        LEFT JOIN trade_type ON tt_id = t_tt_id) paths WHERE TRUE""",
    checks=(),
    totals={
        "out_of_order": f"SUM(@int[{TIME_FALLS}])",
        "first_ms": "@epoch_ms[MIN(COALESCE(pending_at, submitted_at))]",
        "last_ms": "@epoch_ms[MAX(COALESCE(completed_at, cancelled_at, submitted_at, pending_at))]",
        "cancelled_buys": f"COUNT({_CANCELLED_BUY})",
        "first_cancelled_buy_ms": f"@epoch_ms[MIN({_CANCELLED_BUY})]",
    },
    totals_by="statuses",
)


def history_evidence(target: Target, trade_ranges: Iterable[tuple[int, int]]) -> TradeHistories:
    """Only Trade-Cleanup cancels a buy, so the first such time shows when it was under way."""
    groups: list[Row] = []
    spans = spans_within(trade_ranges)
    jobs = (partial(_PATHS.inspect, scope=ids, offenders=Offenders()) for ids in spans)
    run_jobs(target, jobs, groups.extend)
    paths: Counter[str] = Counter()
    for group in groups:
        paths[group["statuses"]] += group["walked"]

    def times(name: str) -> list[int]:
        return [int(group[name]) for group in groups if group[name] is not None]

    return TradeHistories(
        trades=paths.total(),
        paths=dict(sorted(paths.items())),
        out_of_order=total(groups, "out_of_order"),
        first_ms=min(times("first_ms"), default=None),
        last_ms=max(times("last_ms"), default=None),
        cancelled_buys=CancelledBuys(
            total(groups, "cancelled_buys"), min(times("first_cancelled_buy_ms"), default=None)
        ),
    )
