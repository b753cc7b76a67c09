"""Whether the database still holds every commit that it acknowledged."""

import math
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from coordinator.audit.scope import AuditSession
from coordinator.evidence.window import Durability
from shared.protocol.tallies import Commit, count_commits, unpack_commits

MOST_IDS_LISTED = 100
_IDS_IN_A_QUERY = 500
_STAMPS = """
    SELECT t_id, CASE WHEN t_st_id IN ('CMPT', 'CNCL') THEN @epoch_ms[t_dts] ELSE 0 END
    FROM trade WHERE t_id IN %s"""


class CommitLog:
    """Every acknowledged order and Trade-Result, in a nameless file, since memory is bounded."""

    def __init__(self, folder: Path) -> None:
        self.count = 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (it lasts until close)

    def add(self, packed: bytes) -> None:
        if packed:
            self.count += count_commits(packed)
            self._file.write(len(packed).to_bytes(4, "little") + packed)

    def __iter__(self) -> Iterator[Commit]:
        self._file.seek(0)
        while size := int.from_bytes(self._file.read(4), "little"):
            yield from unpack_commits(self._file.read(size))

    def close(self) -> None:
        self._file.close()


def nothing_lost(commits: CommitLog) -> Durability:
    return Durability(acknowledged=commits.count, lost=0, lost_trade_ids=[], lost_seconds=0)


def find_lost(session: AuditSession, commits: CommitLog) -> Durability:
    """A result is known by the time that it wrote, since a lost one may have been done again."""
    count, ids, first_ms, last_ms = 0, set[int](), math.inf, -math.inf
    waiting = iter(commits)
    while batch := list(islice(waiting, _IDS_IN_A_QUERY)):
        stamps_ms = dict(session.query(_STAMPS, [[each.trade_id for each in batch]]))
        for trade_id, at_ms, stamp_ms in batch:
            if trade_id not in stamps_ms or (stamp_ms and stamps_ms[trade_id] != stamp_ms):
                count, first_ms, last_ms = count + 1, min(first_ms, at_ms), max(last_ms, at_ms)
                if len(ids) < MOST_IDS_LISTED:
                    ids.add(trade_id)
    return Durability(
        acknowledged=commits.count,
        lost=count,
        lost_trade_ids=sorted(ids),
        lost_seconds=(last_ms - first_ms) / 1000 if count else 0,
    )
