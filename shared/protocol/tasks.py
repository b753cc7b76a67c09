"""What a leased task, such as a generation unit, may ask of the worker that runs it."""

from collections.abc import Callable

# Reports bytes done since the last call. It raises LeaseLost once the task should stop, and a
# task that goes too long without calling it is taken for hung.
Advance = Callable[[int], None]


class LeaseLost(Exception):
    """The lease has ended, so the task must undo what it left open and stop."""
