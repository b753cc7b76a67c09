"""Counts, lists, sizes and times as people read them."""

from collections.abc import Sequence

MOST_NAMED = 6

SIZE_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cores_phrase(cores: float) -> str:
    """A quota may give a part of one."""
    return f"{cores:g} core{'s' * (cores != 1)}"


def some(names: Sequence[str], most: int = MOST_NAMED) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def format_size(size: float, in_column: bool = False) -> str:
    """A size in powers of 1024, such as 50G or 1.25M. In a column it has a short, steady width."""
    for unit, factor in reversed(SIZE_UNITS.items()):
        if size >= factor and in_column:
            return f"{size / factor:.{0 if size >= 100 * factor else 1}f}{unit}"
        if size >= factor:
            return f"{round(size / factor, 2):g}{unit}"
    return f"{size:.0f}{'B' if in_column else ' bytes'}"


def format_duration(seconds: float) -> str:
    """A time in its two largest units, such as 2 h 5 min. Up to five minutes, in seconds."""
    if seconds <= 300:
        return f"{seconds:g} s"
    minutes, rest_s = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "min"), (rest_s, "s")]
    first = next(place for place, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count)
