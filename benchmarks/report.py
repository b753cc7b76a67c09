"""Interleaved rounds, and their medians and ratios as Markdown tables."""

import platform
import re
from pathlib import Path
from statistics import median

import psutil
from attrs import frozen

from shared.base.host import usable_cores

MB = 10**6


def interleave(rounds, sides):
    """Call each side once a round, in the order AB, BA, AB. Each returns a dict of figures."""
    results = {name: [] for name in sides}
    for number in range(rounds):
        for name in reversed(sides) if number % 2 else sides:
            figures = sides[name]()
            results[name].append(figures)
            print(f"  round {number + 1}, {name}: {show_figures(figures)}", flush=True)
    return results


def column(results, key):
    return [figures[key] for figures in results or ()]


def show(value):
    if not isinstance(value, float | int):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show_figures(figures):
    return ", ".join(f"{key} {show(value)}" for key, value in figures.items())


def spread(values):
    if len(set(values)) == 1:
        return show(values[0])
    return f"{show(median(values))} ({show(min(values))} to {show(max(values))})"


@frozen
class Row:
    """The ratio is taken within each round, so a slow spell of the machine cancels out."""

    measure: str
    ours: list[float]
    peer: str
    theirs: list[float]  # Empty if the peer is missing.
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratios(self):
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def mark(self):
        if self.at_most:
            return f"at most {self.at_most:g}"
        return f"at least {self.at_least:g}" if self.at_least else ""

    @property
    def verdict(self):
        if not self.theirs:
            return f"skipped: no {self.peer}"
        if not self.mark:
            return ""
        ratio = median(self.ratios)
        reached = ratio <= self.at_most if self.at_most else ratio >= self.at_least
        return "reached" if reached else "MISSED"

    def cells(self):
        theirs = f"{self.peer}, {show(median(self.theirs))}" if self.theirs else ""
        ratio = spread(self.ratios) if self.theirs else ""
        return self.measure, show(median(self.ours)), theirs, ratio, self.mark, self.verdict


def print_rows(rows):
    header = "measure", "tipoc", "against", "median ratio (range)", "mark", "result"
    print_table(header, [row.cells() for row in rows])


def print_medians(title, results, keys):
    """A line for each side, with the median and range of each figure."""
    lines = [(name, *(spread(column(each, key)) for key in keys)) for name, each in results.items()]
    print_table((title, *keys), lines)


def print_table(header, lines):
    lines = [[show(cell) for cell in line] for line in (header, *lines)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)


def hardware():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"Machine: {usable_cores()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} "
        f"{platform.release()}, Python {platform.python_version()}. "
        f"Load average before the start: {psutil.getloadavg()[0]:.2f}. A MB is a million bytes."
    )
