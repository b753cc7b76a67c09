"""The figures of a window that follow from histograms, from the journal or from other figures."""

from coordinator.analysis.impact import Span, impact_of, spans_in
from coordinator.analysis.journal.stretches import stretches_of
from coordinator.analysis.verdict.driver import judge_driver
from coordinator.analysis.verdict.failures import counts_for_mix
from coordinator.evidence.receipt import INTERVALS
from coordinator.evidence.side_files import HISTOGRAMS
from coordinator.guard.checks import require, require_same, require_same_fields
from coordinator.guard.reading.histograms import require_percentiles
from coordinator.guard.run.windows import WindowEvidence
from coordinator.scenario.row_keys import ALL
from shared.protocol.leases import LeaseKind
from shared.workload.counters import WorkloadCounter
from shared.workload.deck import judge_mix


def latency(window: WindowEvidence) -> str:
    """Every percentile follows from histograms.jsonl."""
    if window.latencies is None:
        return "The first release kept no histograms, so its latencies are only held to bounds."
    require_percentiles(window.stated, window.latencies)
    return "Every percentile of every transaction type follows from the histograms."


def open_loop(window: WindowEvidence) -> str:
    """The tokens offered, completed and dropped follow from the rate and the counts."""
    loop, record = window.stated.open_loop, window.record
    if record.opened.windows_before is not None:  # The first release did not journal the rate.
        require_same("open_loop.rate", loop and loop.rate, record.opened.rate, "the journal")
    if not loop:
        return "It was a closed loop."
    paced = (x for x in stretches_of(record, window.duration_s) if not x.paused)
    offered = round(sum((each.rate or loop.rate) * each.seconds for each in paced))
    completed = sum(window.seconds.by_type[kind] for kind in window.stated.declared_mix.kinds)
    dropped = window.stated.temporal_closeout.facts[WorkloadCounter.TOKENS_DROPPED].low
    require_same("open_loop.offered", loop.offered, offered, "its rate")
    require_same("open_loop.completed", loop.completed, completed, INTERVALS)
    require_same("open_loop.dropped", loop.dropped, dropped, "the workers' counts")
    return f"Of {offered:,} tokens offered, {completed:,} were completed and {dropped:,} dropped."


def impact(window: WindowEvidence) -> str:
    """What each event cost follows from its time, intervals.csv and histograms.jsonl."""

    def transactions(seconds: range) -> float:
        return sum(window.seconds.each_transactions[seconds.start : seconds.stop])

    def p99_and_max_ms(span: Span) -> tuple[float | None, float | None]:
        found = (window.latencies or {}).get((ALL, span.measure))
        require(found or not transactions(span.timed), f"{HISTOGRAMS} lacks the {span.measure}.")
        return (found.p99, found.max) if found else (None, None)

    stated, source = window.stated, f"{INTERVALS} and {HISTOGRAMS}"
    for number, (event, spans) in enumerate(zip(stated.events, spans_in(stated), strict=True)):
        due = impact_of(spans, transactions, p99_and_max_ms)
        require(event.impact, f"events[{number}] has no impact.")
        for part in spans._fields:
            name = f"events[{number}].impact.{part}"
            given, found = getattr(event.impact, part), getattr(due, part)
            require_same(f"Having {name}", bool(given), bool(found), source)
            if found:
                require_same_fields(name, given, found, source)
    if not stated.events:
        return "It had no event."
    return f"The impact of each event follows from {source}."


def summaries(window: WindowEvidence) -> str:
    """The mix's shares and the driver's saturation follow, under the present rules."""
    stated = window.stated
    shares = judge_mix(stated.declared_mix, counts_for_mix(stated, window.seconds.by_type))
    require_same("The length of mix", len(stated.mix), len(shares), "the deck")
    for given, due in zip(stated.mix, shares, strict=True):
        require_same_fields(f"mix.{due.name}", given, due, "the counts")
    driver = judge_driver(stated.workers, stated.driver.coordinator_cpu_seconds)
    require_same("driver.saturated", stated.driver.saturated, driver.saturated, "the workers")
    require(
        len(stated.driver.reasons) == len(driver.reasons),
        "driver.reasons do not follow from the workers' figures.",
    )
    return (
        "The shares of the mix and the driver's saturation follow from the counts and the workers."
    )


def closeout(window: WindowEvidence) -> str:
    """The phases, the Data-Maintenance steps and the trade ids are the journal's."""
    stated, record, source = window.stated.temporal_closeout, window.record, "the journal"
    require_same("origin_ms", stated.origin_ms, record.opened.origin_ms, source)
    require_same("temporal_closeout.phases", stated.phases, record.phases, source)
    require_same("temporal_closeout.dm_steps", stated.dm_steps, record.dm_acknowledged, source)
    next_id = record.next_start[LeaseKind.TRADE_IDS]
    require_same("leases.next_trade_id", window.stated.leases.next_trade_id, next_id, source)
    return "Its phases, Data-Maintenance steps and trade ids are the journal's."
