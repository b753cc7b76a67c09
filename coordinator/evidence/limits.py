"""How large evidence may be. Each limit admits the largest run that a scenario allows."""

from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from coordinator.scenario.model import (
    FEWEST_PAIRS,
    LONGEST_WINDOW_S,
    MOST_PAIRS,
    MOST_STEPS,
    MOST_WORKERS,
)
from shared.base.errors import Refusal
from shared.base.phrases import format_size

DOCUMENT_BYTES = 64 * 2**20
WINDOW_BYTES = MOST_WORKERS * 2048  # What each window may add to its run's receipt.
LINE_BYTES = 8 * 2**20  # The longest is the receipt of an object with 10,000 parts.
MOST_NESTING = 64
MOST_WINDOWS = 2 * MOST_PAIRS
MOST_SECONDS = LONGEST_WINDOW_S  # Rows of one window in intervals.csv.
_CONTAINERS = (dict, list)  # A union, made anew for each value, would double the time to read.


def receipt_bytes(run_manifest: Mapping[str, object]) -> int:
    match run_manifest:
        case {"mode": "compare", "scenario": {"compare": {"pairs": int(pairs)}}}:
            windows = min(max(2 * pairs, 1), MOST_WINDOWS)
        case {"mode": "sweep", "scenario": {"sweep": {"rounds": int(count), "cells": list(cells)}}}:
            windows = min(max(count, 1) * len(cells) + 2 * FEWEST_PAIRS, MOST_WINDOWS)
        case {"mode": "ceiling" | "ramp"}:
            windows = MOST_STEPS
        case _:
            windows = 1
    return DOCUMENT_BYTES + windows * WINDOW_BYTES


def nests_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, _CONTAINERS)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, _CONTAINERS)
        ]
        if not level:
            return False
    return True


def bounded_lines(file: BinaryIO, name: str) -> Iterator[tuple[int, bytes]]:
    """Numbered lines, so that a file of any length is read in little memory."""
    for number, line in enumerate(iter(lambda: file.readline(LINE_BYTES + 1), b""), 1):
        if len(line) > LINE_BYTES:
            raise Refusal(
                f"Line {number} of {name} is longer than a line of evidence may be: "
                f"{format_size(LINE_BYTES)}. Put back a good copy."
            )
        yield number, line
