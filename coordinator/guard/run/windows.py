"""One measured window, worked out again from its seconds and its journal."""

from collections.abc import Callable
from math import ceil

from attrs import evolve, frozen

from coordinator.analysis.journal.causality import judge_causality
from coordinator.analysis.journal.replay import WindowRecord
from coordinator.analysis.journal.stretches import stretches_of
from coordinator.analysis.table_schema import digest_of, standard_schema
from coordinator.analysis.verdict.failures import counts_for_mix, durability_sentence
from coordinator.analysis.verdict.gaps import stall_phrase
from coordinator.analysis.verdict.rules import findings_of
from coordinator.analysis.verdict.steadiness import steadiness
from coordinator.audit.catalog import RUN_CHECK_NAMES
from coordinator.evidence.events import PressureChanged
from coordinator.evidence.findings import texts_of
from coordinator.evidence.load import FILE_HASHES, FileCopy, Load
from coordinator.evidence.receipt import INTERVALS
from coordinator.evidence.window import WindowResult
from coordinator.evidence.world_state import counted_windows
from coordinator.guard.checks import (
    Unsound,
    require,
    require_passed,
    require_same,
    require_same_fields,
)
from coordinator.guard.load import require_all_tables, require_held, require_sealed_files
from coordinator.guard.reading.histograms import Latencies
from coordinator.guard.reading.intervals import SecondTotals, require_latencies
from shared.base.finding_codes import Code
from shared.base.phrases import counted
from shared.protocol.leases import LeaseKind
from shared.workload.counters import WorkloadCounter
from shared.workload.deck import judge_mix
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import TransactionType
from shared.world.catalog import LAYOUTS
from shared.world.scale import World

_JOURNAL = "the journal"
_ROUNDING = 0.01  # Of the times in the journal.


@frozen
class WindowEvidence:
    stated: WindowResult
    seconds: SecondTotals
    record: WindowRecord
    journal_problems: list[str]
    world: World
    prepared: Load | None  # None in an attached attempt.
    of_this_build: bool
    latencies: Latencies | None  # None in a run of the first release.

    @property
    def duration_s(self) -> float:
        return self.record.duration_s

    @property
    def qps(self) -> float:
        return self.seconds.statements / self.duration_s

    @property
    def windows_before(self) -> int:
        return counted_windows(self.record.opened, self.world)[0]


def throughput(window: WindowEvidence) -> str:
    """The counts and rates follow from intervals.csv and the journal's duration."""
    stated, speed, duration_s = window.stated, window.stated.throughput, window.duration_s
    opened, seconds = window.record.opened, window.seconds
    require_same("elapsed_seconds", speed.elapsed_seconds, duration_s, _JOURNAL)
    require_same("concurrency", stated.concurrency, opened.concurrency, _JOURNAL)
    require_same("warmup_seconds", stated.warmup_seconds, opened.warmup_s, _JOURNAL)
    require(
        seconds.count == ceil(duration_s) and seconds.in_order,
        f"{INTERVALS} does not hold each of the window's {ceil(duration_s)} seconds once.",
    )
    unbalanced = seconds.unbalanced
    require(unbalanced is None, f"Second {unbalanced} of {INTERVALS} does not add up.")
    results = seconds.by_type[TransactionType.TRADE_RESULT]
    for field, given, found in (
        ("executed_statement_count", speed.executed_statement_count, seconds.statements),
        ("statement_qps", speed.statement_qps, window.qps),
        (
            "transactions_per_second",
            speed.transactions_per_second,
            seconds.transactions / duration_s,
        ),
        ("trade_results_per_second", speed.trade_results_per_second, results / duration_s),
    ):
        require_same(field, given, found, INTERVALS)
    _require_counts(stated, seconds)
    if window.latencies is None or not stated.open_loop:  # A dropped token is in no second.
        require_latencies(stated, window.record, seconds.latency, seconds.transactions)
    _require_statements(window)
    _require_stretches(window)
    by_server = speed.server_statement_count
    return (
        f"{seconds.statements:,} statements in {duration_s:g} s are {window.qps:,.1f} a second"
        + ("." if by_server is None else f"; the server counted {by_server:,}.")
    )


def _require_counts(stated: WindowResult, seconds: SecondTotals) -> None:
    for kind, figures in stated.transactions.items():
        require_same(f"The count of {kind}", figures.count, seconds.by_type[kind], INTERVALS)
    for name, query in stated.queries.items():
        figures, due = stated.transactions[name], seconds.by_type[name] * len(query.statements)
        require_same(f"The statements of {name}", figures.statements, due, INTERVALS)
    types = [
        evolve(figures, statements=0) if kind in stated.queries else figures
        for kind, figures in stated.transactions.items()
        if kind not in stated.aside
    ]
    overall = stated.all_transactions
    for field, by_type, given, found in (
        ("count", [x.count for x in types], overall.count, seconds.transactions),
        ("statements", [x.statements for x in types], overall.statements, seconds.statements),
        ("retries", [x.retries for x in types], overall.retries, seconds.retries),
        ("errors", [x.errors for x in types], overall.errors, seconds.errors),
    ):
        require_same(f"The sum of {field} over transaction types", sum(by_type), found, INTERVALS)
        require_same(f"all_transactions.{field}", given, found, INTERVALS)


def _require_stretches(window: WindowEvidence) -> None:
    stated, record, seconds = window.stated.stretches, window.record, window.seconds
    if not stated:
        steered = any(isinstance(each, PressureChanged) for each in record.changes)
        require(not steered, "The journal shows changes of pressure that the receipt leaves out.")
        return
    found = stretches_of(record, window.duration_s)
    require_same("The number of stretches", len(stated), len(found), _JOURNAL)
    for given, due in zip(stated, found, strict=True):
        span = slice(due.second, due.second + ceil(due.seconds))
        figures = evolve(
            due,
            statement_qps=sum(seconds.each_statements[span]) / due.seconds,
            transactions_per_second=sum(seconds.each_transactions[span]) / due.seconds,
            errors=int(sum(seconds.each_errors[span])),
        )
        name = f"stretch from second {due.second}"
        require_same_fields(
            name, evolve(given, latency_ms=None), figures, f"{_JOURNAL} and {INTERVALS}"
        )


def _require_statements(window: WindowEvidence) -> None:
    stated, seconds = window.stated, window.seconds
    identities, outcomes, lost = stated.query_evidence, stated.outcomes, stated.leases.lost_workers
    if window.of_this_build:
        of_queries = (id for each in stated.queries.values() for id in each.statements)
        odd = sorted(identities.keys() ^ {*STATEMENT_IDS, *of_queries})
        require(not odd, f"query_evidence and the catalog differ in {', '.join(odd[:3])}.")
    executed = sum(each.count for each in identities.values())
    require(
        seconds.statements <= executed or lost,
        f"The window counts {seconds.statements:,} statements, and the whole run only "
        f"{executed:,}.",
    )
    blocked = stated.throughput.blocked_statement_count
    require_same("blocked_statement_count", blocked, outcomes.blocked, "the outcomes")
    completed = seconds.by_type.total() + sum(outcomes.outside_window.values())
    require_same("outcomes.completed", outcomes.completed, completed, INTERVALS)
    require(
        seconds.errors <= outcomes.errors + blocked or lost,
        f"{INTERVALS} has more errors than the outcomes.",
    )
    of_aside = sum(stated.transactions[name].errors for name in stated.aside)
    require(
        seconds.errors + of_aside <= outcomes.errors + blocked or lost,
        "Its queries have more errors than the outcomes.",
    )


def leases(window: WindowEvidence) -> str:
    """On replay, no range is granted twice, and no outage or lost worker is hidden."""
    record, stated, opened = window.record, window.stated.leases, window.record.opened
    require(not window.journal_problems, " ".join(window.journal_problems[:3]))
    require(record.closed, "The journal ends before the window closed.")
    lasted_s = record.phases_at_s["drain"] - record.phases_at_s["pressure"]
    planned_s = opened.warmup_s + window.duration_s
    require(
        lasted_s + _ROUNDING >= planned_s,
        f"Warm-up and window are given as {planned_s:g} s, but pressure lasted {lasted_s:.1f} s.",
    )
    require_same("leases.first_token", stated.first_token, opened.first_token, _JOURNAL)
    require_same("leases.first_trade_id", stated.first_trade_id, opened.first_trade_id, _JOURNAL)
    stripes = stated.trade_id_stripes, opened.trade_id_stripes
    require_same("leases.trade_id_stripes", *stripes, _JOURNAL)
    for kind, account in record.accounts.items():
        found = account if account.leases else None
        require_same(f"The account of {kind}", stated.kinds.get(kind), found, _JOURNAL)
    _require_faults_owned(window)
    require_same("Whether it writes", window.stated.declared_mix.writes, opened.writes, _JOURNAL)
    require(
        opened.writes or record.only_read,
        "Its mix is read-only, and the journal has leases for writing.",
    )
    tokens = record.accounts[LeaseKind.CE_TOKENS]
    outside = window.stated.outcomes.outside_window
    kinds = window.stated.declared_mix.kinds
    served = sum(window.seconds.by_type[kind] + outside[kind] for kind in kinds)
    require(
        served <= tokens.used + tokens.written_off,
        f"{served:,} customer transactions are counted, and only {tokens.used:,} tokens were used.",
    )
    return (
        f"No range was granted twice. Of {tokens.granted:,} tokens, {tokens.used:,} were used, "
        f"{tokens.returned:,} returned and {tokens.written_off:,} written off."
    )


def _require_faults_owned(window: WindowEvidence) -> None:
    """Either kind keeps a window out of a ceiling or a comparison."""
    stated, record = window.stated, window.record
    require_same("The number of outages", len(stated.outages), record.outages, _JOURNAL)
    hidden = sorted(record.written_off - set(stated.leases.lost_workers))
    require(not hidden, f"leases.lost_workers lacks {', '.join(hidden)}, lost by the journal.")


def start(window: WindowEvidence) -> str:
    """A restored world had the baseline's digests or hashes, and an evolved one says so."""
    stated = window.stated
    _, earlier = counted_windows(window.record.opened, window.world)
    require_same("evolved", stated.evolved, bool(earlier), _JOURNAL)
    if window.record.opened.earlier_windows is not None:
        require_same("earlier_windows", stated.earlier_windows, earlier, _JOURNAL)
    _require_schema(window)
    if not stated.restored:
        return f"The world {'had evolved' if earlier else 'was as prepared'}."
    if earlier or not stated.restore or not window.prepared:
        raise Unsound("The world is called restored, with no restore.")
    require_all_tables("The restore", stated.restore.tables)
    by_files = any(FILE_HASHES in held.methods for held in stated.restore.tables.values())
    if by_files or stated.restore.kind == FileCopy.kind:
        require_sealed_files(window.prepared, stated.restore.files)
    if by_files:
        ran, sealed_with = (x and x.after_load for x in (stated.schema, window.prepared.schema))
        require(
            ran == sealed_with, "Statements ran after the restore, and no digest followed them."
        )
    for name, held in stated.restore.tables.items():
        require_held(name, window.prepared.tables[name], held, "after the restore")
    matched = "its files had the sealed hashes" if by_files else "all its digests matched"
    return f"The world was restored, and {matched}."


def _require_schema(window: WindowEvidence) -> None:
    stated, prepared = window.stated.schema, window.prepared and window.prepared.schema
    if not stated:
        require(not prepared, "It does not record its schema, though prepare did.")
        return
    if prepared:
        ran = stated.after_load[: len(prepared.after_load)]
        require_same("schema.after_load", ran, prepared.after_load, "prepare.json")
    if window.of_this_build:
        is_standard = stated.digest in (digest_of(standard_schema(each)) for each in LAYOUTS)
        require(
            is_standard != bool(stated.differences), "schema.differences do not fit its digest."
        )


def causality(window: WindowEvidence) -> str:
    """The six rules of causality hold when they are checked again."""
    closeout = window.stated.temporal_closeout
    if not (closeout.complete and closeout.history):
        raise Unsound("The window did not close out.")
    counters = {each: closeout.facts[each] for each in WorkloadCounter if each in closeout.facts}
    rules = judge_causality(window.record, counters, closeout.history)
    require_passed("causality rule", rules, ())
    if not window.record.opened.writes:
        return "Each token was consumed before its transaction. A read-only mix has no other rule."
    return f"All {len(rules)} rules hold, with Data-Maintenance in order and Trade-Cleanup last."


def mix(window: WindowEvidence) -> str:
    """The counts of the transaction types match the deck."""
    completed, kinds = window.seconds.by_type, window.stated.declared_mix.kinds
    counts = counts_for_mix(window.stated, completed)
    shares = judge_mix(window.stated.declared_mix, counts)
    for share in shares:
        require(share.passed, f"The mix is off: {share}.")
    tokens = window.record.accounts[LeaseKind.CE_TOKENS]
    require(
        sum(counts[kind] for kind in kinds) <= tokens.used + tokens.written_off
        and (all(completed[x] <= counts[x] for x in kinds) or window.stated.leases.lost_workers),
        "The tokens that were drawn do not fit the leases and the transactions.",
    )
    return f"All {len(shares)} transaction types are within range, over {shares[0].draws:,} tokens."


def audit(window: WindowEvidence) -> str:
    """The audit passed, with no rejected statement, wrong answer or excess of errors."""
    stated = window.stated
    require_passed("audit check", stated.audit, RUN_CHECK_NAMES if window.of_this_build else ())
    found = findings_of(stated)
    failures = texts_of((each for each in found if each.code != Code.TOO_SLOW), "failure")
    require(not failures, " ".join(failures[:3]))
    owned = {each.code for each in stated.findings if each.severity == "warning"}
    hidden = [each for each in found if each.severity == "warning" and each.code not in owned]
    require(not hidden, f"Its findings leave out a warning. {hidden[0].text if hidden else ''}")
    return (
        f"{len(stated.audit)} audit checks passed, with no statement rejected and "
        f"{counted(stated.outcomes.errors, 'error')}."
    )


def stalls(window: WindowEvidence) -> str:
    """The receipt lists exactly the stalls that intervals.csv shows."""
    found = window.seconds.stalls.stalls()
    require(
        window.stated.stalls == found,
        f"The receipt gives {counted(len(window.stated.stalls), 'stall')}, but {INTERVALS} shows "
        f"{stall_phrase(found) if found else 'none'}.",
    )
    return f"It shows {stall_phrase(found)}." if found else "There was none."


def steady(window: WindowEvidence) -> str:
    """The drift of throughput, and whether it is steady, follow from intervals.csv."""
    stated, seconds = window.stated, window.seconds.each_statements
    found = steadiness(seconds, window.duration_s, stated.stretches)
    if not stated.steady:
        raise Unsound("The window does not say whether its throughput was steady.")
    require_same_fields("steady", stated.steady, found, INTERVALS)
    if found.drift is None or found.is_steady is None:
        return f"It is not judged: {found.reason}."
    return f"It drifted by {found.drift:+.1%}, and is {'' if found.is_steady else 'not '}steady."


def durability(window: WindowEvidence) -> str:
    """The acknowledged and lost commits agree with the workers' counts and the audit."""
    stated, closeout = window.stated.durability, window.stated.temporal_closeout
    if not (stated and closeout.history):
        raise Unsound("The window does not say whether commits were lost.")
    orders, fills, cancelled = (
        closeout.facts[each].low
        for each in (
            WorkloadCounter.ORDERS_COMMITTED,
            WorkloadCounter.RESULTS_FILLED,
            WorkloadCounter.RESULTS_CANCELLED,
        )
    )
    if not window.stated.leases.lost_workers:  # Their last counts and commits may be out of step.
        counted_by = "the workers' counts"
        require_same(
            "durability.acknowledged", stated.acknowledged, orders + fills + cancelled, counted_by
        )
        filled = sum(n for path, n in closeout.history.paths.items() if path.endswith("CMPT"))
        missing = max(0, orders - closeout.history.trades) + max(0, fills - filled)
        require(
            stated.lost >= missing,
            f"{stated.lost:,} commits are given as lost, and {missing:,} are missing.",
        )
    listed = len(stated.lost_trade_ids)
    require(
        bool(stated.lost) <= listed <= stated.lost <= stated.acknowledged,
        "The figures of durability contradict each other.",
    )
    return f"{durability_sentence(stated)}."


WindowCheck = Callable[[WindowEvidence], str]
FOR_ALL_EVIDENCE: tuple[WindowCheck, ...] = (start, throughput, leases)
FAULTS: tuple[WindowCheck, ...] = (stalls, steady, durability)
OF_A_PASS: tuple[WindowCheck, ...] = (causality, mix, audit)
