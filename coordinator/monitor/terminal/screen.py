"""The monitor's screen."""

import asyncio
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.events import Resize
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Footer, Input, Static

from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.monitor.events import EventLog
from coordinator.monitor.terminal import palette, tables
from coordinator.monitor.terminal.overview import alarms, headline, overview
from coordinator.monitor.terminal.sheet import Sheet, SheetRow
from coordinator.monitor.watcher import Absence, Sighting
from coordinator.monitor.words import plain
from shared.workload.transaction_types import TransactionType

WIDE = 150  # Columns from which tables stand side by side.
FILTER_HINT = "a worker, host, kind or any word; Enter keeps it, Esc clears it"


class Sighted(Message):
    def __init__(self, sighting: Sighting | Exception) -> None:
        super().__init__()
        self.sighting = sighting


class Drawing(Widget):
    """Lines that are drawn to fit its width and height."""

    def __init__(self, name: str, draw: Callable[[int, int], list[Text]]) -> None:
        super().__init__(id=name)
        self._draw = draw
        self._drawn: list[Text] = []

    def redraw(self) -> None:
        if self._lines() != self._drawn:
            self.refresh()

    def render(self) -> Text:
        self._drawn = self._lines()
        return Text("\n").join(self._drawn)

    def _lines(self) -> list[Text]:
        lines = self._draw(*self.size)
        for line in lines:
            line.truncate(self.size.width, overflow="ellipsis")
        return lines


class Monitor(App[None]):
    TITLE = "tipoc-monitor"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#workers"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,ctrl+c", "quit", "quit"),
        Binding("tab", "focus_next", "next table", priority=True),
        Binding("z", "zoom", "zoom"),
        # With priority, the keys that follow at once reach the field and are no commands.
        Binding("slash", "find", "filter", priority=True),
        Binding("t", "transactions", "transactions"),
        Binding("p", "pause", "pause"),
        Binding("escape", "reset", "reset", show=False),
    ]
    CSS = f"""
    Screen {{ background: {palette.BACKGROUND}; color: {palette.TEXT}; overflow: hidden; }}
    Screen.-maximized-view {{ hatch: none; }}
    #headline {{ height: 1; dock: top; background: {palette.BAND}; }}
    #notice {{ height: auto; padding: 0 1; background: {palette.WARN}; color: black; }}
    #top {{ height: 32%; min-height: 7; max-height: 14; }}
    #overview {{ width: 1fr; }}
    #transactions {{ width: 1fr; display: none; }}
    #fleet {{ height: 2fr; }}
    #workers {{ height: auto; max-height: 50%; min-height: 2; }}
    #leases {{ height: 1fr; }}
    #events {{ height: 1fr; }}
    #filter {{ height: 1; border: none; padding: 0 1; display: none; }}
    .swapped #top, .wide.windowed #top {{ min-height: {len(TransactionType) + 1}; }}
    .swapped #overview {{ display: none; }}
    .swapped #transactions, .wide.windowed #transactions {{ display: block; }}
    .wide #transactions {{ width: 64; }}
    .wide.swapped #transactions {{ width: 1fr; }}
    .wide #fleet {{ layout: horizontal; }}
    .wide #workers {{ width: 1fr; height: 1fr; max-height: 100%; margin-right: 1; }}
    .wide #leases {{ width: 78; }}
    Sheet.-maximized {{
        width: 1fr !important;
        height: 1fr !important;
        max-height: 100% !important;
        margin: 0 !important;
    }}
    .stale Sheet, .stale #overview {{ text-style: dim; }}
    Footer {{ background: {palette.BAND}; }}
    """
    ALLOW_IN_MAXIMIZED_VIEW = "Footer, #headline, #notice, #filter"
    ESCAPE_TO_MINIMIZE = False

    def __init__(self, sightings: Iterable[Sighting] = ()) -> None:
        super().__init__()
        self.animation_level = "none"
        self.problem: Exception | None = None
        self._sightings = sightings
        self._snapshot: FleetSnapshot | None = None
        self._absence: Absence | None = Absence("Looking for a stage.")
        self._events = EventLog()
        self._notices: list[str] = []
        self._paused: tuple[FleetSnapshot | None, list[SheetRow]] | None = None

    def compose(self) -> ComposeResult:
        yield Drawing("headline", self._headline)
        yield Static(id="notice")
        with Horizontal(id="top"):
            yield Drawing("overview", self._overview)
            yield Sheet("transactions", tables.TRANSACTIONS)
        with Container(id="fleet"):
            yield Sheet("workers", tables.WORKERS)
            yield Sheet("leases", tables.LEASES)
        yield Sheet("events", tables.EVENTS)
        yield Input(id="filter", placeholder=FILTER_HINT, select_on_focus=False)
        yield Footer()

    def on_mount(self) -> None:
        self._update()
        # Not one of Textual's workers: quitting would wait for a question that has no answer.
        threading.Thread(target=self._follow, name="watcher", daemon=True).start()

    def on_resize(self, event: Resize) -> None:
        self.screen.set_class(event.size.width >= WIDE, "wide")

    def on_sighted(self, message: Sighted) -> None:
        match message.sighting:
            case Exception() as error:
                self.problem = error
                self.exit()
            case Absence() as absence:
                self._absence = absence
            case snapshot:
                self._snapshot, self._absence = snapshot, None
                self._events.take(snapshot)
        self._update()

    def on_input_changed(self) -> None:
        self._update()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.input.display = bool(event.value)
        (self.screen.maximized or self.query_one("#workers")).focus()

    def action_zoom(self) -> None:
        if self.screen.maximized:
            self.screen.minimize()
        elif isinstance(self.focused, Sheet):
            self.screen.maximize(self.focused, container=False)

    def action_find(self) -> None:
        field = self.query_one(Input)
        field.display = True
        if self.focused is field:
            field.insert_text_at_cursor("/")
        self.screen.set_focus(field)

    def action_transactions(self) -> None:
        self.screen.minimize()
        self.screen.toggle_class("swapped")
        self.query_one("#transactions" if self.screen.has_class("swapped") else "#workers").focus()

    def action_pause(self) -> None:
        self._paused = None if self._paused else self._shown()
        self._update()

    def action_reset(self) -> None:
        field = self.query_one(Input)
        field.value, field.display, self._paused = "", False, None
        self.screen.minimize()
        self.screen.remove_class("swapped")
        self.query_one("#workers").focus()
        self._update()

    def _follow(self) -> None:
        try:
            for sighting in self._sightings:
                self.post_message(Sighted(sighting))
        except Exception as error:
            self.post_message(Sighted(error))

    def _shown(self) -> tuple[FleetSnapshot | None, list[SheetRow]]:
        return self._paused or (self._snapshot, tables.event_rows(self._events.lines))

    def _update(self) -> None:
        snapshot, events = self._shown()
        notices = ["Paused. Press p to go on."] if self._paused else []
        if self._absence:
            notices.append(self._absence.reason)
        elif snapshot:
            notices += alarms(snapshot)
        if notices != self._notices:
            self._notices, on_effect = notices, self.query_one("#notice", Static)
            on_effect.update(Text(plain(" ".join(notices))))
            on_effect.display = bool(notices)
        self.screen.set_class(bool(self._absence), "stale")
        self._fill("events", events)
        if snapshot:
            self._fill_tables(snapshot)
        for drawing in self.query(Drawing):
            drawing.redraw()

    def _fill_tables(self, snapshot: FleetSnapshot) -> None:
        window = snapshot.window or snapshot.last_window
        self.screen.set_class(bool(window), "windowed")
        states = Counter(tables.states_of(snapshot).values())
        workers = ", ".join(f"{count} {state}" for state, count in states.most_common())
        self._fill("workers", tables.worker_rows(snapshot), workers, "No worker has joined.")
        leases = tables.lease_rows(snapshot)
        self._fill("leases", leases, f"{len(leases):,} held", "No lease is out.")
        families = tables.transaction_rows(window) if window else []
        self.query_one("#transactions", Sheet).fill(families, "", "Nothing is measured yet.")

    def _fill(self, name: str, rows: list[SheetRow], note: str = "", when_empty: str = "") -> None:
        if wanted := self.query_one(Input).value.strip():
            found = tables.matching(rows, wanted)
            rows, note, when_empty = found, f"{len(found):,} found", "Nothing matches."
        self.query_one(f"#{name}", Sheet).fill(rows, note, when_empty)

    def _headline(self, width: int, height: int) -> list[Text]:
        if snapshot := self._shown()[0]:
            return [headline(snapshot, width, is_live=not self._absence)]
        return [Text.assemble((" tipoc ", "bold reverse"), " waiting for a stage")]

    def _overview(self, width: int, height: int) -> list[Text]:
        snapshot = self._shown()[0]
        return overview(snapshot, width, height) if snapshot else []


def show(sightings: Iterable[Sighting]) -> int:
    """Shows the screen until its user quits. Returns the exit status."""
    app = Monitor(sightings)

    async def run() -> None:
        # So that the terminal is put back as it was.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app.exit)
        await app.run_async()

    asyncio.run(run())
    if app.problem:
        raise app.problem
    return app.return_code or 0
