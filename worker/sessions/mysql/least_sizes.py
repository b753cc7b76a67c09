"""Compiled: the fewest bytes that a trip's replies can have, so that no wait for them is too long.

A reply is its frame and its rows. The frame is all that does not depend on the data: the header,
the definitions and the closing packet, or else the OK. It is noted from the replies themselves,
and the least is kept, since another plan may shorten the definitions. The least row follows from
those definitions.
"""

from worker.compiled import compiled, helper
from worker.sessions.mysql.cells import little_endian

# A step of a plan: the reply's form, its statement's place in the notes, whether that takes locks,
# the fewest rows that it may have, and the count and kinds of the columns to read.
FORM, NOTES_AT, LOCKS, FEWEST, READS, KINDS = 0, 1, 3, 4, 5, 6
# A statement's notes: its least frame, row and whole reply so far, and those columns' layouts.
FRAME, ROW, WHOLE, LAYOUTS = 0, 2, 4, 6
SHORTEST_REPLY = 11  # A bare OK.
_SHORTEST_CONFLICT = 60  # The errors for a deadlock, a lock timeout and a changed row are longer.
# Each reply is a TCP segment, and small ones are acknowledged only when they are read. A server
# would stall at its congestion window, which is 8 segments or more, with one left from before.
_MOST_UNREAD = 7
_MOST_NOTED = 0xFFFF


@helper
def note_size(notes: bytearray, at: int, size: int) -> None:
    size = min(size, _MOST_NOTED)
    notes[at], notes[at + 1] = size & 0xFF, size >> 8


@helper
def note_least(notes: bytearray, at: int, size: int) -> None:
    known = little_endian(notes, at, 2)
    if not known or size < known:
        note_size(notes, at, size)


@compiled
def bytes_to_come(
    plan: bytes, step: int, has_begun: bool, pipelined: bool, all_lock: bool, notes: bytearray
) -> int:
    """For the replies from `step` on, or for as many of them as may be left unread."""
    certain = unread = replies = 0
    while step < len(plan):
        notes_at = little_endian(plan, step + NOTES_AT, 2)
        size = little_endian(notes, notes_at + FRAME, 2)
        size += plan[step + FEWEST] * little_endian(notes, notes_at + ROW, 2)
        size = 1 if has_begun else max(size, SHORTEST_REPLY)
        if replies < _MOST_UNREAD:
            unread += 1 if has_begun else max(size, little_endian(notes, notes_at + WHOLE, 2))
        locks = all_lock or plan[step + LOCKS]  # A conflict may then take the reply's place.
        certain += min(size, _SHORTEST_CONFLICT) if locks else size
        if locks and not pipelined:  # Among text statements, an error ends the trip.
            break
        step, replies, has_begun = step + KINDS + plan[step + READS], replies + 1, False
    return min(certain, unread)
