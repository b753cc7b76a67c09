"""How fast a long run makes the database grow, from the orders of its first seconds."""

import shutil

from coordinator.attempt.folder import Attempt
from coordinator.run.window_state import WindowState
from coordinator.scenario.model import LONGEST_WINDOW_S, Scenario
from shared.base.phrases import SIZE_UNITS, format_duration, format_size
from shared.workload.transaction_types import TransactionType

# With its history, settlement and indexes, a loaded trade takes about 700 bytes of InnoDB's files.
# A run leaves the pages less full.
BYTES_A_TRADE = 1000


def growth_lines(window: WindowState, scenario: Scenario, attempt: Attempt) -> list[str]:
    measurement = window.measurement
    orders = measurement.by_type[TransactionType.TRADE_ORDER].count
    if not (rate := BYTES_A_TRADE * orders / measurement.measured_s):
        return []
    free = None if scenario.target.url else shutil.disk_usage(attempt.data).free
    return [growth_sentence(rate, window.plan.duration_s, free)]


def growth_sentence(bytes_a_second: float, duration_s: float, free_bytes: int | None) -> str:
    text = f"At this pace the database grows by about {_roughly(3600 * bytes_a_second)} an hour"
    if duration_s < LONGEST_WINDOW_S:
        text += f", and {_roughly(duration_s * bytes_a_second)} in all"
    text += ", not counting its logs."
    if free_bytes is not None and free_bytes < duration_s * bytes_a_second:
        hours = free_bytes / bytes_a_second / 3600
        left = format_duration(3600 * round(hours) if hours > 2 else round(3600 * hours))
        text += f" Its disk would be full in about {left}: make room, or finish before then."
    return text


def _roughly(size: float) -> str:
    unit = max((each for each in SIZE_UNITS.values() if each <= size), default=1)
    return format_size(float(f"{size / unit:.2g}") * unit)
