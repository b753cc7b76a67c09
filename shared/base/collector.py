"""Keeps Python's cycle collector from slowing a process down."""

import atexit
import gc


def collect_rarely(objects_between: int = 200_000) -> None:
    """Imports and orders in passing make many objects and few cycles. Python's usual threshold
    of 700 would walk them often, and it would walk them all again at exit."""
    gc.set_threshold(objects_between)
    atexit.register(gc.freeze)
