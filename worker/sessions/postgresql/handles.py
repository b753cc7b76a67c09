"""The names of one session's prepared statements, and when each must be prepared."""

import re
from itertools import count
from typing import NamedTuple

from worker.transactions.statement import Statement

# Every window finds this table empty, and then fills it. The server would keep a plan that scans
# it until autovacuum next looks, so its statements are prepared afresh whenever their uses double.
_STARTS_EMPTY = re.compile(r"(FROM|JOIN) trade_request\b")
_FIRST_RENEWAL = 16


class Handle(NamedTuple):
    name: bytes
    is_new: bool = False  # It must be prepared ahead of the call.
    replaces: bytes | None = None


class Handles:
    def __init__(self) -> None:
        self.lasting: dict[Statement, bytes] = {}  # These need no `take`.
        self._renewed: dict[Statement, tuple[bytes, int]] = {}  # With their uses so far.
        self._numbers = count()

    def take(self, statement: Statement) -> Handle:
        """For one call that is about to be sent."""
        if name := self.lasting.get(statement):
            return Handle(name)
        old, uses = self._renewed.get(statement, (None, 0))
        has_doubled = uses >= _FIRST_RENEWAL and uses.bit_count() == 1
        if old and not has_doubled:
            self._renewed[statement] = old, uses + 1
            return Handle(old)
        name = b"s%d" % next(self._numbers)
        if old or _STARTS_EMPTY.search(statement.sql):
            self._renewed[statement] = name, uses + 1
        else:
            self.lasting[statement] = name
        return Handle(name, True, old)

    def forget(self, statement: Statement) -> None:
        """The server did not prepare it."""
        self.lasting.pop(statement, None)
        self._renewed.pop(statement, None)
