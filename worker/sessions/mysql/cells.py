"""Compiled: one row of a reply, in the text or the binary protocol, written out as JSON.

Each function takes a position and returns the next one, or UNREADABLE.
"""

from worker.compiled import helper
from worker.transactions.statement import Kind

KIND_CODES = {kind: code for code, kind in enumerate(Kind)}
_INT, _TEXT, _MONEY, _RATE, _TIME, _DATE = KIND_CODES.values()
UNREADABLE = -1

# How the binary protocol lays out a column. An integer is its width, plus _UNSIGNED if it is.
_STRING, _TEMPORAL, _OTHER, _UNSIGNED = 0, 16, 17, 32
_NOT_NULL, _DECIMAL = 1, 0xF6
_NULL_CELL = 0xFB
_DAY_MS = 86_400_000
QUOTE, BACKSLASH, COMMA, OPEN, CLOSE, _MINUS, _POINT, _ZERO = b'"\\,[]-.0'
_NULL = tuple(b"null")
_ESCAPE = tuple(b"\\u00")
_HEX = tuple(b"0123456789abcdef")


@helper
def little_endian(data: bytes | bytearray, at: int, width: int) -> int:
    value = 0
    for place in range(width):
        value |= data[at + place] << (8 * place)
    return value


@helper
def length_encoded(data: bytes, at: int) -> tuple[int, int]:
    """An integer of variable width, and the position after it."""
    first = data[at] + 0
    if first < 0xFC:
        return first, at + 1
    width = 2 if first == 0xFC else 3 if first == 0xFD else 8
    return little_endian(data, at + 1, width), at + 1 + width


@helper
def layout_of(data: bytes, definition_end: int) -> int:
    """Read from a column definition's end, since servers add fields in its middle."""
    column_type = data[definition_end - 6]
    sign = data[definition_end - 5] & _UNSIGNED
    if column_type == 1:  # TINYINT
        return 1 + sign
    if column_type in (2, 13):  # SMALLINT, YEAR
        return 2 + sign
    if column_type in (3, 9):  # INT, MEDIUMINT
        return 4 + sign
    if column_type == 8:  # BIGINT
        return 8 + sign
    if column_type in (7, 10, 12):  # TIMESTAMP, DATE, DATETIME
        return _TEMPORAL
    return _OTHER if column_type in (4, 5, 11) else _STRING  # FLOAT, DOUBLE, TIME


@helper
def narrowest_cell(data: bytes, definition_end: int) -> int:
    """The fewest bytes that this column takes in a binary row."""
    if not data[definition_end - 5] & _NOT_NULL:
        return 0
    layout = layout_of(data, definition_end)
    if data[definition_end - 6] == _DECIMAL:  # Its length, a digit, and its decimals.
        return 2 + data[definition_end - 3]
    if layout == _TEMPORAL:  # No row has the zero date.
        return 5
    return 1 if layout in (_STRING, _OTHER) else layout & ~_UNSIGNED


@helper
def put(out: bytearray, to: int, byte: int) -> int:
    out[to] = byte
    return to + 1


@helper
def put_number(out: bytearray, to: int, value: int) -> int:
    if value < 0:
        to, value = put(out, to, _MINUS), -value
    digits, rest = 1, value // 10
    while rest:
        digits, rest = digits + 1, rest // 10
    for place in range(to + digits - 1, to - 1, -1):
        out[place], value = _ZERO + value % 10, value // 10
    return to + digits


@helper
def _put_text(out: bytearray, to: int, data: bytes, at: int, end: int) -> int:
    to = put(out, to, QUOTE)
    for place in range(at, end):
        byte = data[place]
        if byte < 0x20 or byte in (QUOTE, BACKSLASH):
            for mark in _ESCAPE:
                to = put(out, to, mark)
            out[to], out[to + 1] = _HEX[byte >> 4], _HEX[byte & 15]
            to += 2
        else:
            out[to] = byte
            to += 1
    return put(out, to, QUOTE)


@helper
def _places(kind: int) -> int:
    return 2 if kind == _MONEY else 5 if kind == _RATE else 0


@helper
def _put_decimal(out: bytearray, to: int, data: bytes, at: int, end: int, places: int) -> int:
    """Decimals beyond `places` are cut."""
    if at == end:
        return UNREADABLE
    negative = data[at] == _MINUS
    value, in_fraction = 0, False
    for place in range(at + negative, end):
        digit = data[place] - _ZERO
        if data[place] == _POINT and not in_fraction:
            in_fraction = True
        elif not 0 <= digit <= 9:
            return UNREADABLE
        elif places or not in_fraction:
            if value > (2**63 - 1 - digit) // 10:
                return UNREADABLE
            value, places = value * 10 + digit, places - in_fraction
    return _put_scaled(out, to, -value if negative else value, places)


@helper
def _put_scaled(out: bytearray, to: int, value: int, places: int) -> int:
    to = put_number(out, to, value)
    for _ in range(places if value else 0):
        to = put(out, to, _ZERO)
    return to


@helper
def _put_moment(
    out: bytearray, to: int, kind: int, year: int, month: int, day: int, ms: int
) -> int:
    if kind not in (_TIME, _DATE) or not 1 <= month <= 12:
        return UNREADABLE
    # With March as the first month, the leap day falls at the end of the year.
    year, month = year - (month < 3), (month + 9) % 12
    leap_days = year // 4 - year // 100 + year // 400
    days = year * 365 + leap_days + (153 * month + 2) // 5 + day - 719_469
    return put_number(out, to, days if kind == _DATE else days * _DAY_MS + ms)


@helper
def _digits(data: bytes, at: int, width: int, end: int) -> int:
    """Digits past the end count as zeros."""
    value = 0
    for place in range(at, at + width):
        value = value * 10 + (data[place] - _ZERO if place < end else 0)
    return value


@helper
def _put_string_cell(out: bytearray, to: int, kind: int, data: bytes, at: int, end: int) -> int:
    if kind == _TEXT:
        return _put_text(out, to, data, at, end)
    if kind not in (_TIME, _DATE):
        return _put_decimal(out, to, data, at, end, _places(kind))
    if end - at < 10 or data[at + 4] != _MINUS:  # YYYY-MM-DD hh:mm:ss.fff
        return UNREADABLE
    minutes = _digits(data, at + 11, 2, end) * 60 + _digits(data, at + 14, 2, end)
    ms = (minutes * 60 + _digits(data, at + 17, 2, end)) * 1000 + _digits(data, at + 20, 3, end)
    year, month = _digits(data, at, 4, end), _digits(data, at + 5, 2, end)
    return _put_moment(out, to, kind, year, month, _digits(data, at + 8, 2, end), ms)


@helper
def _put_temporal_cell(out: bytearray, to: int, kind: int, data: bytes, at: int, size: int) -> int:
    if size < 4:
        return UNREADABLE
    ms = ((data[at + 4] * 60 + data[at + 5]) * 60 + data[at + 6]) * 1000 if size >= 7 else 0
    ms += little_endian(data, at + 7, 4) // 1000 if size >= 11 else 0
    year = little_endian(data, at, 2)
    return _put_moment(out, to, kind, year, data[at + 2] + 0, data[at + 3] + 0, ms)


@helper
def _put_integer_cell(out: bytearray, to: int, kind: int, data: bytes, at: int, layout: int) -> int:
    width = layout & ~_UNSIGNED
    value = little_endian(data, at, width)
    if layout == width and width < 8 and value >> (8 * width - 1):
        value -= 1 << (8 * width)
    if kind == _TEXT:
        return put(out, put_number(out, put(out, to, QUOTE), value), QUOTE)
    if kind in (_TIME, _DATE):
        return UNREADABLE
    return _put_scaled(out, to, value, _places(kind))


@helper
def put_row(
    out: bytearray,
    to: int,
    data: bytes,
    at: int,
    columns: int,
    plan: bytes,
    kinds_at: int,
    layouts: bytearray,
    layouts_at: int,
) -> int:
    """The leading columns whose count and kinds stand at `kinds_at`. Text rows have no layouts."""
    binary = layouts_at >= 0
    nulls_at = at + 1
    if binary:
        at = nulls_at + (columns + 9) // 8  # The bitmap of NULLs starts at its third bit.
    for column in range(plan[kinds_at]):
        to = put(out, to, COMMA if column else OPEN)
        kind = plan[kinds_at + 1 + column] + 0
        layout = layouts[layouts_at + column] + 0 if binary else _STRING
        if binary:
            null = data[nulls_at + (column + 2) // 8] >> (column + 2) % 8 & 1 == 1
        else:
            null = data[at] == _NULL_CELL
            at += null
        if null:
            for letter in _NULL:
                to = put(out, to, letter)
        elif layout == _STRING:
            size, at = length_encoded(data, at)
            to, at = _put_string_cell(out, to, kind, data, at, at + size), at + size
        elif layout == _TEMPORAL:
            size = data[at] + 0
            to, at = _put_temporal_cell(out, to, kind, data, at + 1, size), at + 1 + size
        elif layout == _OTHER:
            return UNREADABLE
        else:
            to, at = _put_integer_cell(out, to, kind, data, at, layout), at + (layout & ~_UNSIGNED)
        if to == UNREADABLE:
            return UNREADABLE
    return put(out, to, CLOSE)
