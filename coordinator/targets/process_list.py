"""A process list, sorted into tipoc's sessions and other clients'. There is no I/O here."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from coordinator.evidence.observation import Blocker, OtherStatement
from shared.workload.statements import COMMIT, OBSERVER, STATEMENT_IDS, id_in

LONG_S = 2  # A server counts whole seconds, so one second may be no time at all.
_MOST_CHARACTERS = 100
_AT_WORK = ("Query", "Execute")
_KNOWN_IDS = frozenset(STATEMENT_IDS)
# tipoc sends these without an id. From another client, they are no load to speak of.
_CONTROL = re.compile(r"\s*(BEGIN|COMMIT|ROLLBACK|SET|SHOW|DO 0|SELECT @@\w+)\b", re.IGNORECASE)
# What lets such a statement do any amount of work, as in SET STATEMENT ... FOR SELECT.
_CARRIES_A_QUERY = re.compile(r"\s*SET\s+STATEMENT\b|\s*(?!SHOW)\w[^;]*\b(FROM|SELECT)\b", re.I)
_OUR_EXECUTE = re.compile(r"\s*EXECUTE s\d")
_LEADING_COMMENTS = re.compile(r"\A(\s*/\*.*?\*/)+", re.DOTALL)
_QUOTE_OR_COMMENT = re.compile(r"""['"#$]|--|/\*""")
_NUMBER = re.compile(r"(?<!\w)\d[\w.]*")
_TABLE_LOCK = re.compile(r"Waiting for .*lock", re.IGNORECASE)


def without_literals(sql: str) -> str:
    """Where a string ends depends on the client's sql_mode, so all from its start is left out."""
    head, *rest = _QUOTE_OR_COMMENT.split(_LEADING_COMMENTS.sub("", sql), maxsplit=1)
    words = " ".join(_NUMBER.sub("?", head).split())
    return f"{words[:_MOST_CHARACTERS]} ..." if rest or words[_MOST_CHARACTERS:] else words


class Process(NamedTuple):
    id: int
    user: str
    database: str | None
    command: str
    seconds: int
    state: str
    sql: str

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Process":
        """From the columns of SHOW PROCESSLIST."""
        number, user, _host, database, command, seconds, state, sql = row[:8]
        return cls(int(number), user, database, command, int(seconds or 0), state or "", sql or "")


@frozen
class Running:
    own: int
    longest: str | None  # The id of tipoc's statement that has run longest.
    longest_s: int
    long: list[str]  # The ids of all that have run long.
    table_lock_waits: int
    others: list[OtherStatement]


def own_id(process: Process, database: str) -> str | None:
    """Another attempt on the same server is another client."""
    if process.database != database:
        return None
    found = id_in(process.sql)
    return COMMIT if process.sql == COMMIT else found if found in _KNOWN_IDS else None


def _is_control(process: Process, database: str) -> bool:
    if _OUR_EXECUTE.match(process.sql):
        return process.database == database
    return bool(_CONTROL.match(process.sql)) and not _CARRIES_A_QUERY.match(process.sql)


def running_in(processes: Iterable[Process], database: str) -> Running:
    own: list[tuple[int, str]] = []
    others, table_lock_waits = [], 0
    for each in processes:
        if each.command not in _AT_WORK or not each.sql:
            continue
        waits = bool(_TABLE_LOCK.match(each.state))
        if found := own_id(each, database):
            own.append((each.seconds, found))
            table_lock_waits += waits
        elif not (
            waits
            or each.state in ("User sleep", "User lock")
            or each.user == "system user"  # Replication.
            or _is_control(each, database)
            or (id_in(each.sql) and each.database in (None, database))
            or id_in(each.sql) == OBSERVER
        ):
            others.append(OtherStatement(user=each.user, sql=without_literals(each.sql)))
    longest_s, longest = max(own) if own else (0, None)
    long = [id for seconds, id in own if seconds >= LONG_S]
    return Running(len(own), longest, longest_s, long, table_lock_waits, others)


def first_blocker(
    waits: Sequence[tuple[int, int]],
    processes: Iterable[Process],
    database: str,
    own_sessions: Callable[[Collection[int]], Collection[int]],
) -> Blocker | None:
    """`waits` are pairs of a waiting session and its blocker. Queues are followed to their head."""
    if not waits:
        return None
    by_id, waiting = {each.id: each for each in processes}, {waiter for waiter, _ in waits}
    ours = own_sessions({session for pair in waits for session in pair})
    # One that has left the process list may have been ours.
    seen = [(waiter, holder) for waiter, holder in waits if waiter in ours and holder in by_id]
    if not seen:
        return None
    waiter, session = min(seen, key=lambda pair: (pair[1] in ours, pair[1] in waiting))
    holder = by_id[session]
    return Blocker(
        session=session,
        user=holder.user,
        other_client=session not in ours,
        sql=without_literals(holder.sql) if holder.sql else None,
        statement=own_id(by_id[waiter], database) if waiter in by_id else None,
    )
