"""Complete evidence to build on, from the kept attempt. No run produced what is made of it."""

from functools import cache

from attrs import evolve

from coordinator.analysis.comparison.outcome import order_of
from coordinator.evidence.codec import read_part
from coordinator.evidence.events import WindowOpened
from coordinator.evidence.experiments import Pair, Trial
from coordinator.evidence.files import read_json, write_json
from coordinator.evidence.findings import failure
from coordinator.evidence.window import Outage, WindowResult
from tests.support.servers import ROOT

KEPT = sorted((ROOT / "tests/fixtures").glob("attempt-*"))
OUTAGE = Outage(endpoint="db:4000", second=1.2, recovery_seconds=0.7, reason="gone")


@cache
def _kept_window():
    return read_part(KEPT[-1] / "runs/0001/receipt.json", WindowResult)


def window(concurrency=8, qps=1000, p99_ms=10, **changes):
    kept = _kept_window()
    overall = kept.all_transactions
    result = evolve(
        kept,
        concurrency=concurrency,
        throughput=evolve(kept.throughput, statement_qps=qps),
        all_transactions=evolve(overall, latency_ms=evolve(overall.latency_ms, p99=p99_ms)),
    )
    return changed(result, **changes)


def changed(result, saturated=False, failed=None, lost=(), **fields):
    """`failed` is a failure's text, and `lost` names workers."""
    driver = evolve(result.driver, saturated=saturated, reasons=["w1 was busy."] * saturated)
    leases = evolve(result.leases, lost_workers=list(lost))
    result = evolve(result, driver=driver, leases=leases, **fields)
    return evolve(result, findings=[failure("made_up", failed)] if failed else [])


def put_receipt(root, name, **fields):
    """The kept attempt's receipt of that name, with other fields, in another root."""
    write_json(root / name, read_json(KEPT[-1] / name) | fields)


def window_opened(first_trade_id=1000, origin_ms=0):
    return WindowOpened(1, 8, 0, 60, origin_ms, 0, first_trade_id, 8, 0, 0, None, True, 1)


def pairs_of(ratios, p99_ratios=None):
    both = zip(ratios, p99_ratios or [1] * len(ratios), strict=True)
    return [
        Pair(
            number,
            order_of(number),
            Trial(window()),
            Trial(window(8, 1000 * ratio, 10 * p99_ratio)),
        )
        for number, (ratio, p99_ratio) in enumerate(both, 1)
    ]
