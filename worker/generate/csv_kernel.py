"""Writes any table's cells as CSV.

Every `_put` takes the address to write at and returns the one after its field. It writes whole
words, so it may spoil a few bytes beyond, which the next field then overwrites.
"""

import numpy as np

from shared.world.calendar import DAY_MS
from shared.world.schema import Kind
from worker.compiled import compiled, helper
from worker.generate.cells import NULL, WORD_BYTES, Integers
from worker.generate.memory import leading_zero_bytes, load, reversed_bytes, store

_DECIMAL, _DATE, _DATETIME, _CODE = map(int, (Kind.DECIMAL, Kind.DATE, Kind.DATETIME, Kind.CODE))
_ZEROS = int.from_bytes(b"00000000", "little")
_NULL_FIELD = int.from_bytes(b"\\N", "little")
_DATE_FRAME = int.from_bytes(b"0000-00-", "little")
_TIME_FRAME = int.from_bytes(b"00:00:00", "little")
_COMMA, _LINE_END, _MINUS, _POINT, _QUOTE, _SPACE = b',\n-." '


@helper
def _eight_digits(number: int) -> int:
    """The digits of 0..99,999,999 as the bytes of a word: halved three times, in parallel."""
    upper = number * 109_951_163 >> 40
    fours = upper | (number - upper * 10_000) << 32
    upper = (fours * 10_486 >> 20) & 0x0000007F_0000007F
    twos = upper | (fours - upper * 100) << 16
    upper = (twos * 103 >> 10) & 0x000F_000F_000F_000F
    return upper | (twos - upper * 10) << 8


@helper
def _put_number(at: int, number: int, scale: int) -> int:
    """`number` is below 10**16 either way, and its last `scale` digits are a fraction."""
    if number < 0:
        store(at, _MINUS)
        at, number = at + 1, -number
    if number >= 10**8:
        digits = _eight_digits(number // 10**8)
        unused = leading_zero_bytes(digits)
        store(at, (digits | _ZEROS) >> 8 * unused)
        at += 8 - unused
        digits, unused = _eight_digits(number % 10**8), 0
    else:
        digits = _eight_digits(number)
        unused = min(leading_zero_bytes(digits), 7 - scale)
    store(at, (digits | _ZEROS) >> 8 * unused)
    at += 8 - unused
    if scale:
        store(at - scale, _POINT | (digits | _ZEROS) >> 8 * (8 - scale) << 8)
        at += 1
    return at


@helper
def _date_digits(day: int) -> int:
    """YYYYMMDD. Years are counted from March, which puts the leap day last."""
    era, day_of_era = (day + 719_468) // 146_097, (day + 719_468) % 146_097
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    day_of_month = day_of_year - (153 * month + 2) // 5 + 1
    year, month = era * 400 + year + (month + 2) // 12, (month + 2) % 12 + 1
    return _eight_digits(year * 10_000 + month * 100 + day_of_month)


@helper
def _put_date(at: int, digits: int) -> int:
    store(at, _DATE_FRAME | digits & 0xFFFFFFFF | (digits >> 32 & 0xFFFF) << 40)
    store(at + 8, _ZEROS | digits >> 48)
    return at + 10


@helper
def _put_time(at: int, ms: int) -> int:
    seconds = ms // 1000
    digits = _eight_digits(seconds + seconds // 60 * 40 + seconds // 3600 * 4000) >> 16
    store(at, _SPACE)
    spaced = digits & 0xFFFF | (digits >> 16 & 0xFFFF) << 24 | digits >> 32 << 48
    store(at + 1, _TIME_FRAME | spaced)
    store(at + 9, _POINT | (_eight_digits(ms - seconds * 1000) | _ZEROS) >> 40 << 8)
    return at + 13


@helper
def _put_bytes(at: int, source: int, length: int) -> int:
    for offset in range(0, length, WORD_BYTES):
        store(at + offset, load(source + offset))
    return at + length


@compiled
def write_lines(
    cells: Integers,
    first_row: int,
    kinds: Integers,
    scales: Integers,
    text_pool: int,
    text_bounds: Integers,
    gap: int,
    buffer: int,
    room: int,
    line_ends: Integers,
) -> int:
    """Begins lines while fewer than `room` bytes are used, and returns how many it wrote.

    It leaves `gap` bytes before each line end. `line_ends` gets the offset after each line.
    """
    at, lines = buffer, 0
    last_day, date_digits = NULL, 0
    most_lines = min(cells.shape[1] - first_row, len(line_ends))
    while lines < most_lines and at - buffer < room:
        row = np.uint64(first_row + lines)  # Unsigned, it needs no check for counting backwards.
        for column in range(len(kinds)):
            cell, kind = cells[column, row], kinds[column]
            if cell == NULL:
                store(at, _NULL_FIELD)
                at += 2
            elif kind <= _DECIMAL:
                at = _put_number(at, cell, scales[column])
            elif kind <= _DATETIME:
                day = cell if kind == _DATE else cell // DAY_MS
                if day != last_day:
                    last_day, date_digits = day, _date_digits(day)
                at = _put_date(at, date_digits)
                if kind == _DATETIME:
                    at = _put_time(at, cell - day * DAY_MS)
            else:
                store(at, _QUOTE)
                at += 1
                if kind == _CODE:
                    store(at, cell)
                    at += WORD_BYTES - leading_zero_bytes(reversed_bytes(cell))
                else:
                    while cell:
                        start, stop = text_bounds[cell % 2**32], text_bounds[cell % 2**32 + 1]
                        at = _put_bytes(at, text_pool + start, stop - start)
                        cell >>= 32
                store(at, _QUOTE)
                at += 1
            store(at, _COMMA)
            at += 1
        at += gap
        store(at - 1, _LINE_END)
        line_ends[lines] = at - buffer
        lines += 1
    return lines
