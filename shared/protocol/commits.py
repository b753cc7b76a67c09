"""Commits that the server acknowledged, packed so that a fleet can report every one."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Commit(NamedTuple):
    trade_id: int
    acknowledged_ms: int  # Run time.
    stamp_ms: int  # The time that a Trade-Result wrote on its trade; 0 for an order.


def pack_commits(commits: Sequence[tuple[int, int, int]]) -> bytes:
    if not commits:
        return b""
    # Neighbours differ little, so their differences shrink to a few bytes each.
    differences = np.diff(np.array(commits, "<i8").T, prepend=0)
    return len(commits).to_bytes(4, "little") + zlib.compress(differences.tobytes(), 1)


def count_commits(packed: bytes) -> int:
    return int.from_bytes(packed[:4], "little")


def unpack_commits(packed: bytes) -> list[Commit]:
    columns = np.frombuffer(zlib.decompress(packed[4:]), "<i8").reshape(3, -1).cumsum(axis=1)
    return [Commit(*row) for row in columns.T.tolist()]
