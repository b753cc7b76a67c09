"""The box at the top of the page: what the stage is doing, or how it ended."""

from pathlib import Path

from attrs import evolve, frozen

from coordinator.evidence.snapshot import FleetSnapshot, WindowView
from coordinator.monitor.ending import Ending
from coordinator.monitor.terminal.overview import alarms
from coordinator.monitor.web.history import History
from coordinator.monitor.words import bar_state, clock, dm_position, doing, phase_time, stage_left
from shared.base.phrases import counted

LATE_S = 3


@frozen
class Status:
    tone: str  # A class of the report's verdict, or "live".
    heading: str
    text: str
    time: str = ""
    share_done: float | None = None
    news: str = ""  # Alarms, or what an ended stage concluded. It stands above the text.


def status_of(history: History) -> Status:
    snapshot, absence = history.snapshot, history.absence
    if absence and absence.ending:
        return _ended(absence.ending, absence.newer)
    if absence or snapshot is None:
        heading = "No stage is answering" if snapshot else "Waiting for a stage"
        return Status("undecided", heading, absence.reason.replace("`", "") if absence else "")
    heading = doing(snapshot)
    heading = heading[0].upper() + heading[1:]
    if snapshot.window:
        return _in_a_window(snapshot, snapshot.window, heading)
    for bar in snapshot.progress[:1]:
        share = bar.done / bar.total if bar.total else None
        return Status(
            "live", heading, bar_state(bar) + stage_left(bar), clock(snapshot.at_s), share
        )
    return Status("live", heading, snapshot.message, clock(snapshot.at_s))


def late_s(window: WindowView, second: int) -> int:
    """How old the figures of that second are, if that is more than usual."""
    age_s = int(window.elapsed_s - window.warmup_s - second - 1)
    return age_s if age_s >= LATE_S and phase_time(window) else 0


def _ended(ending: Ending, newer: Path | None) -> Status:
    receipt, headline = ending.receipt, ending.headline
    heading, news = f"The {receipt.stage} stage {ending.outcome}", " ".join(receipt.failures[:1])
    tone: str = "interrupted" if receipt.status == "interrupted" else "fail"
    if receipt.claims_pass:
        tone = headline.tone if headline else "pass"
        if headline:
            conclusion = "" if headline.verdict == "Passed" else f"{headline.verdict}. "
            news = conclusion + headline.sentence
    follows = "This page will follow the next stage."
    if newer:
        tone = "undecided"
        follows = (
            f"This attempt is not the newest. To follow {newer.name}, start tipoc-monitor "
            "without --attempt-root."
        )
    return Status(tone, heading, f"{ending.dateline} {follows}", news=news)


def _in_a_window(snapshot: FleetSnapshot, window: WindowView, heading: str) -> Status:
    workers = counted(snapshot.worker_counts["live"], "worker")
    load = (
        f"{counted(window.concurrency, 'customer session')} on {workers} · "
        f"market backlog {window.mee.backlog:,} · {dm_position(window)}"
    )
    timed, tone = phase_time(window), "live"
    if window.down:
        tone, heading = "fail", "Outage"
    elif timed and window.is_stalled:
        tone, heading = "undecided", "Stalled"
    status = Status(tone, heading, load, news=" ".join(alarms(snapshot)))
    if not timed:
        return status
    gone_s, all_s = timed
    if not all_s:
        return evolve(status, time=clock(gone_s))
    return evolve(status, time=f"{clock(gone_s)} of {clock(all_s)}", share_done=gone_s / all_s)
