"""All that a reader must know before quoting a figure. It stands at the top of the report."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from coordinator.experiments.points import RATE_IS_MET
from coordinator.formal import MIN_DURATION_S
from coordinator.report.evidence import Document, Evidence
from coordinator.report.formats import counted, percent, plain, some
from shared.units import format_size

MANY_CANCELLED = 0.1
MOST_WARNINGS = 8
# The receipt warns of these once a window. They are said here once a run.
_SAID_HERE = (
    "The driver may have set the pace",
    "The rate was beyond capacity",
    "so checks against tallies are bounds",
    " was unreachable ",
)


class Caution(NamedTuple):
    title: str
    text: str


def cautions_of(evidence: Evidence) -> list[Caution]:
    faults = list(_faults(evidence))
    warnings = evidence.receipt["warnings"]
    if evidence.windows:
        warnings = [text for text in warnings if not any(said in text for said in _SAID_HERE)]
    if more := len(warnings[MOST_WARNINGS:]):
        warnings = [*warnings[:MOST_WARNINGS], f"The receipt has {more:,} more."]
    return [*faults, *(Caution("Warning", text) for text in warnings), *_conditions(evidence)]


def _having(evidence: Evidence, test: Callable[[Document], object]) -> tuple[list[Document], str]:
    """The windows that meet the test, and words that say which they are."""
    found = [window for window in evidence.windows if test(window.result)]
    labels = [window.label for window in found if window.label]
    everywhere = len(labels) == len(evidence.windows) > 1
    where = " in every window" if everywhere else f" in {some(labels)}" if labels else ""
    return [window.result for window in found], where


def _faults(evidence: Evidence) -> Iterator[Caution]:
    found, where = _having(evidence, lambda result: result["driver"]["saturated"])
    if found:
        yield Caution(
            "Driver saturated",
            f"The driver, and not the database, may have set the pace{where}. "
            f"{found[0]['driver']['reasons'][0]} Add workers, on cores that the database does "
            "not use.",
        )
    found, where = _having(evidence, _missed_rate)
    if found:
        offered, completed, dropped = (
            sum(result["open_loop"][key] for result in found)
            for key in ("offered", "completed", "dropped")
        )
        yield Caution(
            "Rate not met",
            f"Of {offered:,} tokens offered{where}, {completed:,} were completed in measured time "
            f"and {dropped:,} were dropped. Latency covers only those that were completed.",
        )
    found, where = _having(evidence, lambda result: result["outages"])
    if found:
        spells = [outage["recovery_seconds"] for result in found for outage in result["outages"]]
        longest = "to the end" if None in spells else f"for {plain(max(spells))} s"
        times = f" {len(spells):,} times, at worst" if len(spells) > 1 else ""
        yield Caution(
            "Outage",
            f"A SQL front end was unreachable{times} {longest}{where}. No second is taken out of "
            "the window for that.",
        )
    found, where = _having(evidence, lambda result: result["leases"]["lost_workers"])
    if found:
        lost = [worker for result in found for worker in result["leases"]["lost_workers"]]
        yield Caution(
            "Worker lost",
            f"Lost {some(lost)}{where}. Pressure was lower for a time, and the audit's checks "
            "against tallies are bounds.",
        )


def _conditions(evidence: Evidence) -> Iterator[Caution]:
    world = evidence.attempt["world"]
    if world["trial"]:
        yield Caution(
            "Trial world",
            f"At {format_size(world['size'])}, under 1G, market history and news are shrunk. "
            "The figures say little about a database of real size.",
        )
    found, where = _having(evidence, lambda result: result["evolved"])
    if evidence.mode == "ramp":
        yield Caution(
            "Evolving world",
            "A ramp does not restore between steps, so each inherits the trades and caches of "
            "those before it. It is not a ceiling, and is not comparable with one.",
        )
    elif found:
        yield Caution(
            "Evolved world",
            f"{counted(found[0]['earlier_windows'], 'earlier window')} had traded in this "
            f"database since its baseline{where}. A run from the baseline may differ.",
        )
    found, where = _having(evidence, lambda result: result["recovery"])
    if found:
        recovery = found[0]["recovery"]
        yield Caution(
            "Recovery",
            f"Run {recovery['broken_run']} did not close out, so this one first cancelled "
            f"{counted(recovery['cancelled_trades'], 'open trade')}.",
        )
    found, where = _having(evidence, lambda result: _cancelled(result) > MANY_CANCELLED)
    if found:
        yield Caution(
            "Sales cancelled",
            f"{percent(max(map(_cancelled, found)), 0)} of sales found too few shares and were "
            f"cancelled{', in the worst window' if len(found) > 1 else where}. That is less work "
            "than settling them.",
        )
    if _having(evidence, lambda x: x["server"]["private"] and x["topology"]["local_workers"])[0]:
        yield Caution("Shared machine", "The database and the driver ran on the same cores.")
    lengths = [window.result["throughput"]["elapsed_seconds"] for window in evidence.windows]
    if lengths and min(lengths) < MIN_DURATION_S:
        yield Caution(
            "Short window",
            f"{plain(min(lengths))} s may be too short to reach a steady state. A formal run "
            f"measures {MIN_DURATION_S} s or more.",
        )


def _missed_rate(result: Document) -> bool:
    loop = result["open_loop"]
    return bool(loop and (loop["dropped"] or loop["completed"] < RATE_IS_MET * loop["offered"]))


def _cancelled(result: Document) -> float:
    return float(result["outcomes"]["sells_cancelled_share"])
