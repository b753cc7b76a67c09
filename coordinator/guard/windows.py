"""One measured window, worked out again from its seconds and its journal."""

from collections.abc import Callable
from math import ceil

from attrs import asdict, frozen

from coordinator.audit.run import RUN_CHECK_NAMES
from coordinator.fleet.replay import WindowRecord
from coordinator.guard.checks import Document, require, require_passed, require_same
from coordinator.guard.intervals import Seconds
from coordinator.guard.load import require_all_tables, require_held
from coordinator.run.causality import judge_causality
from coordinator.run.verdict import failures_of
from shared.facts import Bound, Fact
from shared.leases import LeaseKind
from shared.workload.deck import WEIGHTS, judge_mix
from shared.workload.families import Family
from shared.workload.statements import STATEMENT_IDS

_INTERVALS, _JOURNAL = "intervals.csv", "the journal"
_BUCKET_WIDTH = 1.02  # Histograms round a latency by less than this.
_ROUNDING = 0.01  # Of the times in the journal, and of the latencies in intervals.csv.


@frozen
class Window:
    stated: Document  # The fields of a fixed run.
    seconds: Seconds
    record: WindowRecord
    phases_at_s: dict[str, float]
    journal_problems: list[str]
    prepared: Document
    present_build: bool

    @property
    def duration_s(self) -> float:
        return float(self.record.opened["duration_s"])

    def total(self, column: str) -> int:
        return self.seconds.totals[column]

    def rate(self, column: str) -> float:
        return self.total(column) / self.duration_s


def throughput(window: Window) -> str:
    stated, speed, duration_s = window.stated, window.stated["throughput"], window.duration_s
    require_same("elapsed_seconds", speed["elapsed_seconds"], duration_s, _JOURNAL)
    for field, key in (("concurrency", "concurrency"), ("warmup_seconds", "warmup_s")):
        require_same(field, stated[field], window.record.opened[key], _JOURNAL)
    seconds = window.seconds
    require(
        seconds.count == ceil(duration_s) and seconds.in_order,
        f"{_INTERVALS} does not hold each of the window's {ceil(duration_s)} seconds once.",
    )
    unbalanced = seconds.unbalanced
    require(unbalanced is None, f"Second {unbalanced} of {_INTERVALS} does not add up.")
    for field, found in (
        ("executed_statement_count", window.total("statements")),
        ("statement_qps", window.rate("statements")),
        ("transactions_per_second", window.rate("transactions")),
        ("trade_results_per_second", window.rate(Family.TRADE_RESULT)),
    ):
        require_same(field, speed[field], found, _INTERVALS)
    families = stated["transactions"]
    for family in Family:
        count = families[family]["count"]
        require_same(f"The count of {family}", count, window.total(family), _INTERVALS)
    for field in ("count", "statements", "retries", "errors"):
        found = window.total("transactions" if field == "count" else field)
        by_family = sum(figures[field] for figures in families.values())
        require_same(f"The sum of {field} over families", by_family, found, _INTERVALS)
        overall = stated["all_transactions"][field]
        require_same(f"all_transactions.{field}", overall, found, _INTERVALS)
    _require_latencies(window)
    _require_statements(window)
    by_server = speed["server_statement_count"]
    return (
        f"{window.total('statements'):,} statements in {duration_s:g} s are "
        f"{window.rate('statements'):,.1f} a second"
        + ("." if by_server is None else f"; the server counted {by_server:,}.")
    )


def _require_latencies(window: Window) -> None:
    """A percentile of the whole lies between the lowest and the highest of its seconds'."""
    for name, span in window.seconds.latency_ms.items():
        if span:
            low, high = span[1] if name == "max" else span[0], span[1]
            stated = window.stated["all_transactions"]["latency_ms"][name]
            require(
                low / _BUCKET_WIDTH - _ROUNDING <= stated <= high * _BUCKET_WIDTH + _ROUNDING,
                f"The {name} latency is given as {stated} ms, but {_INTERVALS} puts it between "
                f"{low} and {high}.",
            )


def _require_statements(window: Window) -> None:
    stated, counted = window.stated, window.total("statements")
    identities, outcomes = stated["query_evidence"], stated["outcomes"]
    if window.present_build:
        odd = sorted(identities.keys() ^ set(STATEMENT_IDS))
        require(not odd, f"query_evidence and the catalog differ in {', '.join(odd[:3])}.")
    executed = sum(each["count"] for each in identities.values())
    require(
        counted <= executed or stated["leases"]["lost_workers"],
        f"The window counts {counted:,} statements, and the whole run only {executed:,}.",
    )
    blocked = stated["throughput"]["blocked_statement_count"]
    require_same("blocked_statement_count", blocked, outcomes["blocked"], "the outcomes")
    completed = window.total("transactions") + sum(outcomes["outside_window"].values())
    require_same("outcomes.completed", outcomes["completed"], completed, _INTERVALS)
    require(
        window.total("errors") <= outcomes["errors"] + blocked or stated["leases"]["lost_workers"],
        f"{_INTERVALS} has more errors than the outcomes.",
    )


def leases(window: Window) -> str:
    record, stated = window.record, window.stated["leases"]
    require(not window.journal_problems, " ".join(window.journal_problems[:3]))
    require(record.closed, "The journal ends before the window closed.")
    lasted_s = window.phases_at_s["drain"] - window.phases_at_s["pressure"]
    planned_s = record.opened["warmup_s"] + window.duration_s
    require(
        lasted_s + _ROUNDING >= planned_s,
        f"Warm-up and window are given as {planned_s:g} s, but pressure lasted {lasted_s:.1f} s.",
    )
    for key in ("first_token", "first_trade_id"):
        require_same(f"leases.{key}", stated[key], record.opened[key], _JOURNAL)
    for kind, account in record.accounts.items():
        found = asdict(account) if account.leases else None
        require_same(f"The account of {kind}", stated["kinds"].get(kind), found, _JOURNAL)
    _require_faults_owned(window)
    tokens = record.accounts[LeaseKind.CE_TOKENS]
    outside = window.stated["outcomes"]["outside_window"]
    served = sum(window.total(family) + outside[family] for family in WEIGHTS)
    require(
        served <= tokens.used + tokens.written_off,
        f"{served:,} customer transactions are counted, and only {tokens.used:,} tokens were used.",
    )
    return (
        f"No range was granted twice. Of {tokens.granted:,} tokens, {tokens.used:,} were used, "
        f"{tokens.returned:,} returned and {tokens.written_off:,} written off."
    )


def _require_faults_owned(window: Window) -> None:
    """Either kind keeps a window out of a ceiling or a comparison."""
    stated, record = window.stated, window.record
    require_same("The number of outages", len(stated["outages"]), record.outages, _JOURNAL)
    hidden = sorted(record.written_off - set(stated["leases"]["lost_workers"]))
    require(not hidden, f"leases.lost_workers lacks {', '.join(hidden)}, lost by the journal.")


def causality(window: Window) -> str:
    closeout = window.stated["temporal_closeout"]
    require(closeout["complete"], "The window did not close out.")
    counted = closeout["facts"]
    facts = {
        fact: Bound(counted[fact]["low"], counted[fact]["high"]) for fact in Fact if fact in counted
    }
    rules = [asdict(rule) for rule in judge_causality(window.record, facts, closeout["history"])]
    require_passed("causality rule", rules, ())
    return f"All {len(rules)} rules hold, with Data-Maintenance in order and Trade-Cleanup last."


def mix(window: Window) -> str:
    shares = judge_mix({family: window.total(family) for family in Family})
    for share in shares:
        require(share.passed, f"The mix is off: {share}.")
    return f"All {len(shares)} families are within range, over {shares[0].draws:,} tokens."


def start(window: Window) -> str:
    """The state of the world when the window opened."""
    stated = window.stated
    evolved = bool(window.record.opened["first_token"])
    require_same("evolved", stated["evolved"], evolved, _JOURNAL)
    if not stated["restored"]:
        return f"The world {'had evolved' if evolved else 'was as prepared'}."
    require(stated["restore"] and not evolved, "The world is called restored, with no restore.")
    require_all_tables("The restore", stated["restore"]["tables"])
    for name, held in stated["restore"]["tables"].items():
        require_held(name, window.prepared["tables"][name], held, "after the restore")
    return "The world was restored, and all its digests matched."


def audit(window: Window) -> str:
    stated = window.stated
    require_passed("audit check", stated["audit"], RUN_CHECK_NAMES if window.present_build else ())
    failures = failures_apart_from_speed(stated)
    require(not failures, " ".join(failures[:3]))
    return (
        f"{len(stated['audit'])} audit checks passed, with no blocked statement and "
        f"{stated['outcomes']['errors']:,} errors."
    )


def failures_apart_from_speed(stated: Document) -> list[str]:
    return failures_of(stated | {"throughput": stated["throughput"] | {"required_min_qps": 0}})


CHECKS: tuple[Callable[[Window], str], ...] = (start, throughput, leases, causality, mix, audit)
