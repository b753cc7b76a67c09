"""Settles what a broken run left behind: its sessions, then its open trades."""

import time
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from coordinator.audit.scope import AuditSession
from coordinator.evidence.events import SessionsAssigned
from coordinator.evidence.files import whole_lines
from coordinator.evidence.receipt import JOURNAL
from coordinator.evidence.world_state import OpenWindow
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.db.queries import query
from shared.db.session_tags import end_sessions

FENCE_WITHIN_S = 60.0
TRADES_IN_A_BATCH = 1000
_EPOCH = datetime(1970, 1, 1)
_ADD_HISTORY = """
    INSERT INTO trade_history (th_t_id, th_dts, th_st_id)
    SELECT t_id, GREATEST(t_dts, @time[%s]), %s FROM trade
    WHERE t_id IN %s AND t_st_id IN %s"""


def end_broken_sessions(root: Path, target: Target, broken: OpenWindow) -> None:
    entries = _assignments(root / "runs" / broken.run / JOURNAL)
    if not all(entry.local for entry in entries):
        # A remote worker may reconnect until its lease ends, and that may still be running.
        time.sleep(broken.lease_ttl_s)
    for tag, slots in {entry.tag: entry.slots for entry in entries}.items():
        if not end_sessions(target.topology, tag, slots, FENCE_WITHIN_S):
            raise Failure(
                f"Sessions of run {broken.run} could not be proved gone from the server. "
                "See that every front end is up, then run again."
            )


def cancel_open_trades(target: Target, first_id: int, now_ms: int) -> int:
    """Returns how many there were."""
    cancelled, after = 0, first_id - 1
    find = """
        SELECT t_id FROM trade WHERE t_id > %s AND t_st_id IN ('PNDG', 'SBMT')
        ORDER BY t_id LIMIT %s"""
    now = _EPOCH + timedelta(milliseconds=now_ms)
    with target.connect() as connection:
        while ids := [row[0] for row in query(connection, find, [after, TRADES_IN_A_BATCH])]:
            _cancel(AuditSession(connection, target.dialect), ids, now)
            cancelled, after = cancelled + len(ids), ids[-1]
    return cancelled


def _cancel(session: AuditSession, ids: list[int], now: datetime) -> None:
    session.query("BEGIN")
    session.query(_ADD_HISTORY, [now, "SBMT", ids, ["PNDG"]])
    session.query(_ADD_HISTORY, [now, "CNCL", ids, ["PNDG", "SBMT"]])
    stamp = "t_dts = GREATEST(t_dts, @time[%s])"
    session.query(f"UPDATE trade SET t_st_id = 'CNCL', {stamp} WHERE t_id IN %s", [now, ids])
    session.query("DELETE FROM trade_request WHERE tr_t_id IN %s", [ids])
    session.query("COMMIT")


def _assignments(journal: Path) -> list[SessionsAssigned]:
    with suppress(FileNotFoundError), journal.open("rb") as file:
        lines = (line for line in whole_lines(file) if b'"sessions_assigned"' in line)
        return [msgspec.json.decode(line, type=SessionsAssigned) for line in lines]
    return []
