"""Compiled: walks a trip's replies just enough to count rows, see errors and read some columns.

The results come out as JSON, since one call of orjson is the cheapest way to make them objects.

A client library negotiated the connection and does not say how, so the walk goes by what it
sees. A result's header has a second byte only where the server may leave out the metadata. An EOF
packet that merely separates is five bytes long, and one that ends a result in its place is longer.
"""

import struct

import orjson

from worker.compiled import compiled, helper
from worker.sessions.mysql.cells import (
    CLOSE,
    COMMA,
    KIND_CODES,
    OPEN,
    UNREADABLE,
    layout_of,
    length_encoded,
    little_endian,
    narrowest_cell,
    put,
    put_number,
    put_row,
)
from worker.sessions.mysql.channel import only_reads
from worker.sessions.mysql.least_sizes import (
    FEWEST,
    FORM,
    FRAME,
    KINDS,
    LAYOUTS,
    NOTES_AT,
    READS,
    ROW,
    SHORTEST_REPLY,
    WHOLE,
    bytes_to_come,
    note_least,
    note_size,
)
from worker.transactions.statement import Statement

TEXT_REPLY, BINARY_REPLY, PREPARE_REPLY = range(3)
INCOMPLETE, NEEDS_ROOM = 0, 1  # No JSON is this short.
LONGEST_PACKET = 0xFFFFFF
_OK, _EOF, _ERROR = 0x00, 0xFE, 0xFF
_HEADER = 4
_SEPARATOR_SIZE = 5
_ROOM_FOR_A_CELL = 32
_SOUND = -2
NOWHERE = 0  # The place of notes that nobody needs.
_SPARE = 0  # A first byte that no list has.


def expectation(reply: int, statement: Statement, notes_at: int, may_lag: bool = False) -> bytes:
    """One reply's step of a plan. A replica that lags may rightly lack rows."""
    kinds = bytes(KIND_CODES[kind] for kind in statement.reads)
    locks = not only_reads(statement) or "FOR UPDATE" in statement.sql
    fewest = 0 if may_lag or reply == PREPARE_REPLY else min(statement.fewest, 255)
    return struct.pack("<BH?BB", reply, notes_at, locks, fewest, len(kinds)) + kinds


@helper
def _packet_end(data: bytes, at: int) -> int:
    """0 if the packet has not wholly arrived."""
    if at + _HEADER > len(data):
        return 0
    end = at + _HEADER + (data[at] | data[at + 1] << 8 | data[at + 2] << 16)
    return end if end <= len(data) else 0


@helper
def _past_separator(data: bytes, at: int) -> int:
    end = _packet_end(data, at)
    return end if end - at == _HEADER + _SEPARATOR_SIZE and data[at + _HEADER] == _EOF else at


@helper
def _past_definitions(
    data: bytes, at: int, count: int, notes: bytearray, notes_at: int, kept: int, binary: bool
) -> int:
    """Notes the least row, and the first `kept` columns' layouts. 0 if some have not arrived."""
    row = _HEADER + (1 + (count + 9) // 8 if binary else count)
    for column in range(count):
        end = _packet_end(data, at)
        if not end:
            return 0
        if data[at + _HEADER] == _ERROR:
            return at
        if column < kept:
            notes[notes_at + LAYOUTS + column] = layout_of(data, end)
        row, at = row + binary * narrowest_cell(data, end), end
    if count:
        note_size(notes, notes_at + ROW, row)
    return _past_separator(data, at)


@helper
def _amid_rows(out: bytearray, number: int, rows: int, start: int, stop: int) -> int:
    """Leaves what `spare_rows` reads."""
    to = put(out, put(out, 0, _SPARE), OPEN)
    for value in (number, rows, start):
        to = put(out, put_number(out, to, value), COMMA)
    put(out, put_number(out, to, stop), CLOSE)
    return INCOMPLETE


def spare_rows(out: bytearray) -> list[int] | None:
    """After a walk that ended amid rows which are only counted, these may be cut from the data.

    It gives their reply's number, how many they are, and where they start and stop.
    """
    return orjson.loads(out[1 : out.index(CLOSE) + 1]) if out[0] == _SPARE else None


@helper
def _walk_reply(
    data: bytes,
    at: int,
    plan: bytes,
    step: int,
    notes: bytearray,
    out: bytearray,
    to: int,
    number: int,
) -> tuple[int, int, int]:
    """The reply's end, or INCOMPLETE or NEEDS_ROOM; the end of its result; and what is wrong.

    That is the position of its error packet, UNREADABLE, or _SOUND.
    """
    form, reads = plan[step + FORM], plan[step + READS] + 0
    notes_at, binary = little_endian(plan, step + NOTES_AT, 2), form != TEXT_REPLY
    end, body = _packet_end(data, at), at + _HEADER
    if not end:
        return INCOMPLETE, to, _SOUND
    if to + _ROOM_FOR_A_CELL > len(out):
        return NEEDS_ROOM, to, _SOUND
    if data[body] == _ERROR:
        return end, to, at
    if data[body] == _OK and form == PREPARE_REPLY:
        parameters, columns = little_endian(data, body + 7, 2), little_endian(data, body + 5, 2)
        end = _past_definitions(data, end, parameters, notes, NOWHERE, 0, binary)
        end = _past_definitions(data, end, columns, notes, notes_at, reads, binary) if end else 0
        return end, put_number(out, to, little_endian(data, body + 1, 4)), _SOUND
    if data[body] == _OK:
        rows = length_encoded(data, body + 1)[0]
        if rows == plan[step + FEWEST] == 1:  # Its text spells the counts, so others' sizes vary.
            note_least(notes, notes_at + FRAME, end - at)
        return end, put_number(out, to, rows), UNREADABLE if reads else _SOUND
    columns, after = length_encoded(data, body)
    defined = 0 if after < end and not data[after] else columns
    rows_at = _past_definitions(data, end, defined, notes, notes_at, reads * binary, binary)
    if not rows_at:
        return INCOMPLETE, to, _SOUND
    frame = (end if binary and after < end else rows_at) - at  # Without what may be left out.
    at, rows, start, readable = rows_at, 0, to, True
    layouts_at = notes_at + LAYOUTS if binary else -1
    to += reads > 0
    while True:
        end, body = _packet_end(data, at), at + _HEADER
        if not end:
            return INCOMPLETE if reads else _amid_rows(out, number, rows, rows_at, at), to, _SOUND
        if data[body] >= _EOF and end - body < LONGEST_PACKET:
            break
        if reads and readable:
            # Escaping makes a byte six at most.
            if to + 6 * (end - at) + _ROOM_FOR_A_CELL * (reads + 1) > len(out):
                return NEEDS_ROOM, to, _SOUND
            past = UNREADABLE
            if reads <= columns and end - body < LONGEST_PACKET:
                past = put_row(out, to, data, body, columns, plan, step + READS, notes, layouts_at)
            readable = past != UNREADABLE
            to = put(out, past, COMMA) if readable else to
        while end - at == _HEADER + LONGEST_PACKET:  # The row goes on in the next packet.
            at, end = end, _packet_end(data, end)
            if not end:
                return INCOMPLETE, to, _SOUND
        rows, at = rows + 1, end
    if data[body] == _ERROR:
        return end, to, at
    frame += min(end - at, SHORTEST_REPLY)
    note_least(notes, notes_at + FRAME, frame)
    note_least(notes, notes_at + WHOLE, frame + at - rows_at)
    if not reads:
        return end, put_number(out, to, rows), _SOUND
    out[start] = OPEN
    return end, put(out, to - (rows > 0), CLOSE), _SOUND if readable else UNREADABLE


@compiled
def walk(
    data: bytes, plan: bytes, pipelined: bool, all_lock: bool, notes: bytearray, out: bytearray
) -> tuple[int, int]:
    """Write a list with a row count, rows or a statement handle for each reply; return its size.

    If a reply is bad, the size is negative and the list holds the number of the first such reply
    and the position of its error packet, or UNREADABLE. Only pipelined replies go on after one.
    The caller gives it all that has arrived so far. Beside INCOMPLETE stand the fewest bytes that
    are yet to come.
    """
    at = step = number = 0
    to = put(out, 0, OPEN)
    bad_number = bad_at = -1
    while step < len(plan):
        # A reply to PREPARE may end in a separator, so the trip that holds one ends in a ping.
        at = _past_separator(data, at)
        end, to, wrong = _walk_reply(data, at, plan, step, notes, out, to, number)
        if end <= NEEDS_ROOM:
            return end, bytes_to_come(plan, step, at < len(data), pipelined, all_lock, notes)
        # As on the plain transport, an error anywhere in the trip outranks an unreadable result.
        if (wrong >= 0 and bad_at < 0) or (wrong == UNREADABLE and bad_number < 0):
            bad_number, bad_at = number, wrong
        if wrong >= 0 and not pipelined:
            break
        to = put(out, to, COMMA)
        at, step, number = end, step + KINDS + plan[step + READS], number + 1
    if bad_number < 0:
        return put(out, to - 1, CLOSE), 0
    to = put(out, put_number(out, put(out, 0, OPEN), bad_number), COMMA)
    return -put(out, put_number(out, to, bad_at), CLOSE), 0


def error_at(data: bytes, at: int) -> tuple[int, str]:
    """The number and the message of an error packet."""
    body = data[at + _HEADER : _packet_end(data, at)]
    return int.from_bytes(body[1:3], "little"), body[9:].decode(errors="replace")
