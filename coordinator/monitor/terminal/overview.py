"""The top of the screen: what the stage is doing, and how fast."""

from rich.text import Text

from coordinator.analysis.diagnosis.locks import blocker_phrase
from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.snapshot import BarView, FleetSnapshot, StepView, TasksView, WindowView
from coordinator.monitor.terminal import palette
from coordinator.monitor.terminal.charts import charts
from coordinator.monitor.words import (
    bar_state,
    clock,
    dm_position,
    doing,
    phase_time,
    plain,
    stage_left,
    title,
)
from shared.base.phrases import counted

PREPARE_STEPS = (
    "generate",
    "verify_source",
    "import",
    "verify_tables",
    "index",
    "after_load",  # Only if the scenario has such statements.
    "analyze",
    "audit",
    "baseline",
)
_STEP_WIDTH = 26
_ROOM_FOR_THE_SERVER = 7  # Lines.


def headline(snapshot: FleetSnapshot, width: int, is_live: bool) -> Text:
    window = snapshot.window
    timed = phase_time(window) if window and is_live else None
    state = Text.assemble(
        (f" {title(snapshot)}  ", "bold"),
        (doing(snapshot), f"bold {palette.GOOD}") if is_live else ("last seen", palette.WARN),
    )
    time = clock(timed[0] if timed else snapshot.at_s)
    if timed and timed[1]:
        time += f" / {clock(timed[1])}"
    name = Text(plain(snapshot.name))
    name.truncate(max(1, width - len(state) - len(time) - 22), overflow="ellipsis")
    line = Text.assemble((" tipoc ", "bold reverse"), " ", name, " ", state, "  ")
    room = max(0, width - line.cell_len - len(time) - 2)
    gauge = _gauge(*timed, room) if timed and timed[1] else " " * room
    return Text.assemble(line, gauge, f" {time}")


def overview(snapshot: FleetSnapshot, width: int, height: int) -> list[Text]:
    live = counted(snapshot.worker_counts["live"], "worker")
    if window := snapshot.window:
        lines = [_vitals(window, live, width)]
        if window.servers and height >= _ROOM_FOR_THE_SERVER:
            lines.append(_server(window.servers, width))
        return [*lines, *charts(window, width, height - len(lines))]
    bars = [_bar(bar, snapshot.tasks, width) for bar in snapshot.progress]
    news = bars or [Text(f" {plain(snapshot.message)}", palette.QUIET)]
    if last := snapshot.last_window:
        return [news[0], *charts(last, width, height - 1)]
    if snapshot.stage == "prepare":
        left = "".join(map(stage_left, snapshot.progress[:1]))
        return [Text(f" {live}{left}"), *_steps(snapshot.steps, width), Text(), *news]
    return [Text(f" {live}"), *news]


def alarms(snapshot: FleetSnapshot) -> list[str]:
    window = snapshot.window
    found = [f"Unreachable: {', '.join(window.down)}."] if window and window.down else []
    for server in window.servers if window else ():
        if server.blocker and server.blocked_seconds:
            found.append(plain(f"Blocked by {blocker_phrase(server.blocker)}."))
    if window and window.stalls:
        last = window.stalls[-1]
        found.append(f"A stall of {last.seconds} s began at second {last.second}.")
    if window and window.mee.holding_back:
        found.append("The market is behind, and holds back new tokens.")
    if dropped := [f"{n:,} {why}" for why, n in snapshot.dropped_messages.items() if n]:
        found.append(f"Messages dropped: {', '.join(dropped)}.")
    return found


def _vitals(window: WindowView, workers: str, width: int) -> Text:
    mee, tallies = window.mee, window.measured.values()
    retries, errors = sum(x.retries for x in tallies), sum(x.errors for x in tallies)
    late = f" ({mee.overdue_s:.1f}s late)" if mee.overdue_s >= 0.1 else ""
    parts = [
        (f"{window.concurrency:,} CE on {workers}", ""),
        (f"MEE backlog {mee.backlog:,}{late}", "warn" if mee.holding_back else ""),
        (dm_position(window), ""),
        (f"errors {errors:,}", "bad" if errors else ""),
        (f"retries {retries:,}", ""),
        (f"orders {mee.orders_routed:,}", ""),
    ]
    return _fitted(parts, width)


def _server(readings: list[ServerSecond], width: int) -> Text:
    """The line about the server, or about the busiest of several."""
    server = max(readings, key=lambda each: each.own_running or 0)
    misses = server.buffer_pool_misses
    lag_s = max((x.replica_lag_s for x in readings if x.replica_lag_s is not None), default=None)
    figures = (
        ("{:,.0f} running", server.own_running, False),
        ("{:,.0f} lock waits", server.lock_waiting, server.blocked_seconds),
        ("{:,.0f} others", server.other_running, server.other_running),
        ("{:,.0f} misses/s", misses and misses / (server.seconds or 1), False),
        ("CPU {:.0%}", server.host_cpu_share, False),
        ("replica lag {:,.0f}s", lag_s, False),
        ("redo {:.0%}", server.checkpoint_share, False),
    )
    parts = [(form.format(x), "warn" if odd else "") for form, x, odd in figures if x is not None]
    return _fitted([("Server", ""), *parts], width)


def _fitted(parts: list[tuple[str, str]], width: int) -> Text:
    while len(parts) > 1 and len(" · ".join(text for text, _ in parts)) >= width:
        parts.pop()
    dot = Text(" · ", palette.FAINT)
    return Text(" ") + dot.join(Text(text, palette.TONES[tone]) for text, tone in parts)


def _steps(steps: list[StepView], width: int) -> list[Text]:
    seconds = {step.name: step.seconds for step in steps}
    cells = []
    for name in (x for x in PREPARE_STEPS if x != "after_load" or x in seconds):
        words = name.replace("_", " ")
        if name not in seconds:
            cell = Text(f" · {words}", palette.QUIET)
        elif (took_s := seconds[name]) is None:
            cell = Text(f" ▶ {words}", f"bold {palette.THROUGHPUT}")
        else:
            took = f" {clock(took_s)}", palette.QUIET
            cell = Text.assemble((" ✓ ", palette.GOOD), words, took)
        cell.truncate(_STEP_WIDTH, pad=True)
        cells.append(cell)
    across = max(1, width // _STEP_WIDTH)
    return [Text().join(cells[n : n + across]) for n in range(0, len(cells), across)]


def _bar(bar: BarView, tasks: TasksView | None, width: int) -> Text:
    label, state = f" {plain(bar.label)} ", f" {bar_state(bar)}"
    if tasks:
        state += f", {tasks.done:,}/{tasks.total:,} units"
    room = max(5, width - len(label) - max(len(state), 44) - 1)
    return Text.assemble(label, _gauge(bar.done, bar.total, room), state)


def _gauge(done: float, total: float, width: int) -> Text:
    full = min(width, round(width * done / total)) if total else 0
    return Text.assemble(("━" * full, palette.THROUGHPUT), ("─" * (width - full), palette.FAINT))
