"""What to beware of in the figures of queries that have sessions of their own."""

from coordinator.analysis.verdict.failures import Findings
from coordinator.evidence.findings import warning
from coordinator.evidence.window import WindowResult
from shared.base.finding_codes import Code
from shared.base.phrases import some

RATE_IS_MET = 0.9


def slow_queries(window: WindowResult) -> Findings:
    if window.broke_off:
        return
    counts = {name: window.transactions[name].count for name in window.aside}
    failing = {name for name in counts if window.transactions[name].errors}
    if unfinished := [name for name, count in counts.items() if not count and name not in failing]:
        yield warning(
            Code.QUERY_UNFINISHED,
            f"No execution of {some(unfinished)} ended in the window, and any that was still "
            "running was killed. To time a query, make pressure.duration longer than it takes.",
        )
    paused_s = sum(each.seconds for each in window.stretches if each.paused)
    for name, count in counts.items():
        query = window.queries[name]
        offered = (query.rate or 0) * (window.throughput.elapsed_seconds - paused_s)
        if count and name not in failing and count + (query.sessions or 0) < RATE_IS_MET * offered:
            yield warning(
                Code.QUERY_RATE_NOT_MET,
                f"The query {name} ran {count:,} times, where its rate allows {offered:,.0f}. "
                "Its latency leaves out the wait for a session. Give it more sessions.",
            )
