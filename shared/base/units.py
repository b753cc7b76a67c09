"""Sizes as people read them."""

SIZE_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}


def format_size(size: float) -> str:
    """In powers of 1024 and a scenario's spelling, such as 50G or 1.25M."""
    for unit, factor in reversed(SIZE_UNITS.items()):
        if size >= factor:
            return f"{round(size / factor, 2):g}{unit}"
    return f"{size:.0f} bytes"
