"""A snapshot's figures as people read them."""

from coordinator.analysis.diagnosis.locks import blocker_phrase
from coordinator.analysis.verdict.gaps import stall_phrase
from coordinator.evidence.snapshot import BarView, FleetSnapshot, WindowView
from coordinator.scenario.model import LONGEST_WINDOW_S
from shared.base.phrases import counted, format_size
from shared.workload.transaction_types import DM_ROTATION

_CONTROL_CODES = dict.fromkeys((*range(32), *range(127, 160)), "?") | {9: " ", 10: " "}
_PHASES = {
    "setup": "opening sessions",
    "warmup": "warming up",
    "measure": "measuring",
    "drain": "draining the market",
    "rotation": "completing the DM rotation",
    "cleanup": "Trade-Cleanup",
    "finish": "closing sessions",
}


def plain(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else text.translate(_CONTROL_CODES)


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def size(count: float) -> str:
    return format_size(count, in_column=True)


def millis(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 1000 else 1}f}"


def title(snapshot: FleetSnapshot) -> str:
    return " ".join(filter(None, (snapshot.stage, snapshot.run)))


def doing(snapshot: FleetSnapshot) -> str:
    if window := snapshot.window:
        number = f"window {window.number}, " if window.number > 1 else ""
        paused = window.paused and phase_time(window)
        return number + ("paused" if paused else _PHASES[window.phase])
    steps = snapshot.steps
    if steps and steps[-1].seconds is None:
        return str(steps[-1].name).replace("_", " ")
    if snapshot.worker_counts["dismissed"]:
        return "ending"
    if not snapshot.worker_counts["live"]:
        return "waiting for workers"
    last = snapshot.last_window
    return f"after window {last.number}" if last else "getting ready"


def phase_time(window: WindowView) -> tuple[float, float] | None:
    """Seconds gone, and in all, of the warm-up or the window. A window with no set end has 0."""
    if window.phase == "warmup":
        return window.elapsed_s, window.warmup_s
    if window.phase == "measure":
        gone_s = max(0, window.elapsed_s - window.warmup_s)
        all_s = 0 if window.duration_s == LONGEST_WINDOW_S else window.duration_s
        return min(gone_s, window.duration_s), all_s
    return None


def dm_position(window: WindowView) -> str:
    granted = window.dm.next_step
    if not granted:
        return "DM not begun"
    rotation, step = divmod(granted - 1, DM_ROTATION)
    return f"DM step {step + 1}/{DM_ROTATION}" + (f" of pass {rotation + 1}" if rotation else "")


def bar_state(bar: BarView) -> str:
    done, total, elapsed_s = bar.done, bar.total, bar.elapsed_s
    if bar.unit == "bytes":
        parts = [f"{size(done)} of {size(total)}"]
        parts += [f"{size(done / elapsed_s)}/s"] if done and elapsed_s else []
    else:
        parts = [f"{done:,.0f} of {total:,.0f} {bar.unit}"]
    if 0 < done < total:
        parts.append(f"{clock(elapsed_s * (total - done) / done)} left")
    return ", ".join(parts)


def stage_left(bar: BarView) -> str:
    """The stage's time left, as a clause to follow other words."""
    return f"; whole stage: about {clock(bar.stage_left_s)} left" if bar.stage_left_s else ""


def summary(snapshot: FleetSnapshot) -> str:
    bars = (bar_state(bar) + stage_left(bar) for bar in snapshot.progress)
    parts = [f"{title(snapshot)}: {doing(snapshot)}", *bars]
    if (window := snapshot.window) and window.seconds:
        second = window.seconds[-1]
        parts += [
            f"{second.statements:,} stmt/s",
            f"{second.transactions:,} txn/s",
            f"p99 {millis(second.p99_ms)} ms",
            f"MEE backlog {window.mee.backlog:,}",
        ]
        parts += [stall_phrase(window.stalls)] if window.stalls else []
        blockers = [x.blocker for x in window.servers if x.blocker and x.blocked_seconds]
        parts += [plain(f"blocked by {blocker_phrase(each)}") for each in blockers[:1]]
    parts.append(counted(snapshot.worker_counts["live"], "worker"))
    parts.append(counted(len(snapshot.leases), "lease"))
    return ", ".join(parts)
