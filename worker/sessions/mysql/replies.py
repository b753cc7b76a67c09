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
    put,
    put_number,
    put_row,
)
from worker.transactions.statement import Kind

TEXT_REPLY, BINARY_REPLY, PREPARE_REPLY = range(3)
INCOMPLETE, NEEDS_ROOM = 0, 1  # No JSON is this short.
LONGEST_PACKET = 0xFFFFFF
_OK, _EOF, _ERROR = 0x00, 0xFE, 0xFF
_HEADER = 4
_SEPARATOR_SIZE = 5
_ROOM_FOR_A_CELL = 32
_SPARE = 0  # A first byte that no list has.


def expectation(reply: int, reads: tuple[Kind, ...], layouts_at: int = 0) -> bytes:
    """One reply's part of a plan: its form, its place in the layouts, and the kinds to read."""
    kinds = bytes(KIND_CODES[kind] for kind in reads)
    return struct.pack("<BHB", reply, layouts_at, len(kinds)) + kinds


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
    data: bytes, at: int, count: int, layouts: bytearray, layouts_at: int, kept: int
) -> int:
    """Notes the layouts of the first `kept` columns. 0 if some have not arrived."""
    for column in range(count):
        end = _packet_end(data, at)
        if not end:
            return 0
        if data[at + _HEADER] == _ERROR:
            break
        if column < kept:
            layouts[layouts_at + column] = layout_of(data, end)
        at = end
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


@compiled
def walk(data: bytes, plan: bytes, pipelined: bool, layouts: bytearray, out: bytearray) -> int:
    """Write a list with a row count, rows or a statement handle for each reply; return its size.

    If a reply is bad, the size is negative and the list holds the number of the first such reply
    and the position of its error packet, or UNREADABLE. Only pipelined replies go on after one.
    It keeps no state, so the caller gives it all that has arrived so far.
    """
    at = step = number = 0
    to = put(out, 0, OPEN)
    bad_number = bad_at = -1
    while step < len(plan):
        form, reads = plan[step], plan[step + 3] + 0
        layouts_at = -1 if form == TEXT_REPLY else little_endian(plan, step + 1, 2)
        kept = 0 if form == TEXT_REPLY else reads
        # A reply to PREPARE may end in a separator, so the trip that holds one ends in a ping.
        at = _past_separator(data, at)
        end = _packet_end(data, at)
        if not end:
            return INCOMPLETE
        if to + _ROOM_FOR_A_CELL > len(out):
            return NEEDS_ROOM
        body, readable = at + _HEADER, True
        if data[body] == _OK and form == PREPARE_REPLY:
            to = put_number(out, to, little_endian(data, body + 1, 4))
            end = _past_definitions(data, end, little_endian(data, body + 7, 2), layouts, 0, 0)
            if end:
                columns = little_endian(data, body + 5, 2)
                end = _past_definitions(data, end, columns, layouts, layouts_at, kept)
            if not end:
                return INCOMPLETE
        elif data[body] == _OK:
            to, readable = put_number(out, to, length_encoded(data, body + 1)[0]), not reads
        elif data[body] != _ERROR:
            columns, after = length_encoded(data, body)
            defined = 0 if after < end and not data[after] else columns
            at = _past_definitions(data, end, defined, layouts, layouts_at, kept)
            if not at:
                return INCOMPLETE
            rows, start, rows_at = 0, to, at
            to += reads > 0
            while True:
                end, body = _packet_end(data, at), at + _HEADER
                if not end:
                    return INCOMPLETE if reads else _amid_rows(out, number, rows, rows_at, at)
                if data[body] >= _EOF and end - body < LONGEST_PACKET:
                    break
                if reads and readable:
                    # Escaping makes a byte six at most.
                    if to + 6 * (end - at) + _ROOM_FOR_A_CELL * (reads + 1) > len(out):
                        return NEEDS_ROOM
                    past = UNREADABLE
                    if reads <= columns and end - body < LONGEST_PACKET:
                        past = put_row(
                            out, to, data, body, columns, plan, step + 3, layouts, layouts_at
                        )
                    readable = past != UNREADABLE
                    to = put(out, past, COMMA) if readable else to
                while end - at == _HEADER + LONGEST_PACKET:  # The row goes on in the next packet.
                    at, end = end, _packet_end(data, end)
                    if not end:
                        return INCOMPLETE
                rows, at = rows + 1, end
            if reads:
                out[start] = OPEN
                to = put(out, to - (rows > 0), CLOSE)
            else:
                to = put_number(out, to, rows)
        rejected = data[body] == _ERROR
        # As on the plain transport, an error anywhere in the trip outranks an unreadable result.
        if (rejected and bad_at < 0) or (not readable and bad_number < 0):
            bad_number, bad_at = number, at if rejected else UNREADABLE
        if rejected and not pipelined:
            break
        to = put(out, to, COMMA)
        at, step, number = end, step + 4 + reads, number + 1
    if bad_number < 0:
        return put(out, to - 1, CLOSE)
    to = put(out, put_number(out, put(out, 0, OPEN), bad_number), COMMA)
    return -put(out, put_number(out, to, bad_at), CLOSE)


def error_at(data: bytes, at: int) -> tuple[int, str]:
    """The number and the message of an error packet."""
    body = data[at + _HEADER : _packet_end(data, at)]
    return int.from_bytes(body[1:3], "little"), body[9:].decode(errors="replace")
