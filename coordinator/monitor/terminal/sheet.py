"""A table that draws only the rows in sight, so that thousands of them cost nothing."""

from collections.abc import Sequence

from attrs import frozen
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from coordinator.monitor.terminal import palette
from coordinator.monitor.words import plain

GAP = "  "


@frozen
class Column:
    title: str
    is_figure: bool = False
    width: int = 0  # At the least, so that a changing figure does not move its neighbours.
    gives_way: bool = False  # Is cut short when the columns don't fit.
    is_extra: bool = False  # Is left out, with those after it, when the columns don't fit.


@frozen
class SheetRow:
    cells: tuple[str, ...]
    tone: str = ""


class Sheet(ScrollView, can_focus=True):
    """Its cells are drawn as they are, and never read as markup."""

    ALLOW_MAXIMIZE = True
    DEFAULT_CSS = f"""
    Sheet {{
        overflow-x: auto;
        overflow-y: auto;
        scrollbar-size: 0 1;
        scrollbar-color: {palette.FAINT};
        scrollbar-background: {palette.BACKGROUND};
    }}
    """

    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__(id=name)
        self.rows: Sequence[SheetRow] = ()
        self._columns = columns
        self._widths = [0] * len(columns)
        self._note = self._when_empty = ""

    def fill(self, rows: Sequence[SheetRow], note: str = "", when_empty: str = "") -> None:
        """Draws only on a change: the monitor may share its cores with the benchmark."""
        rows = [SheetRow(tuple(map(plain, row.cells)), row.tone) for row in rows]
        if (rows, note, when_empty) != (self.rows, self._note, self._when_empty):
            self.refresh(layout=len(rows) != len(self.rows))
            self.rows, self._note, self._when_empty = rows, note, when_empty
            self._fit()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, len(self.rows)) + 1

    def on_resize(self) -> None:
        self._fit()

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, number = self.size.width, self.scroll_offset.y + y - 1
        style, left = self.rich_style, self.scroll_offset.x
        if y == 0:
            band = palette.FOCUS if self.has_focus else palette.BAND
            style += Style(bold=True, bgcolor=band, underline=self.has_focus and self.app.no_color)
            text = self._heading(left + self.scrollable_content_region.width)
        elif number < len(self.rows):
            style += Style.parse(palette.TONES[self.rows[number].tone])
            text = self._line(self.rows[number].cells)
        else:
            style += Style(color=palette.QUIET)
            text = f" {self._when_empty}" if number == 0 else ""
        return Strip([Segment(text, style)]).crop_extend(left, left + width, style)

    def _fit(self) -> None:
        widths = [
            max(column.width, len(column.title), *(cell_len(row.cells[n]) for row in self.rows))
            for n, column in enumerate(self._columns)
        ]
        room = self.size.width - cell_len(self._note) - len(GAP)
        while self._columns[len(widths) - 1].is_extra and self._span(widths) >= room:
            widths.pop()
        excess = self._span(widths) + 1 - self.size.width
        for n, column in enumerate(self._columns):
            if column.gives_way and excess > 0:
                widths[n] = max(widths[n] - excess, column.width)
        self._widths = widths
        self.virtual_size = Size(self._span(widths), len(self.rows) + 1)
        self.refresh()

    @staticmethod
    def _span(widths: list[int]) -> int:
        return 1 + sum(widths) + len(GAP) * (len(widths) - 1)

    def _heading(self, width: int) -> str:
        titles = self._line([column.title for column in self._columns]).rstrip()
        room = width - len(titles) - 1
        return titles + self._note.rjust(room) if room > cell_len(self._note) else titles

    def _line(self, cells: Sequence[str]) -> str:
        fitted = (
            cell.rjust(width) if column.is_figure else _fitted(cell, width)
            for cell, column, width in zip(cells, self._columns, self._widths, strict=False)
        )
        return f" {GAP.join(fitted)}"


def _fitted(text: str, width: int) -> str:
    """Cut in the middle: the hosts of a fleet differ at their ends."""
    if cell_len(text) > width:
        tail = width // 2
        text = f"{set_cell_size(text, width - tail - 1)}…{text[-tail:]}"
    return set_cell_size(text, width)
