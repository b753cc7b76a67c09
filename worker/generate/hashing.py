"""SHA-256 of each line of a buffer, as eight 32-bit words with the most significant first."""

import ctypes
import hashlib
import sys
from functools import cache
from itertools import pairwise
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from worker.compiled import compiled, helper
from worker.generate.cells import WORD_BYTES, Integers
from worker.generate.memory import call, load, reversed_bytes, store

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint32]
HASH_WORDS = 8
_BLOCK = 64
_PAD = 2 * _BLOCK
_GROUP = 64
_INITIAL = np.array([isqrt(prime << 64) % 2**32 for prime in (2, 3, 5, 7, 11, 13, 17, 19)])
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_COMMA, _QUOTE = b',"'


@cache
def block_function() -> int | None:
    """The address of OpenSSL's SHA-256 step, in the library that hashlib has already loaded."""
    try:
        library = ctypes.CDLL(sys.modules["_hashlib"].__file__)
        return ctypes.cast(library.SHA256_Transform, ctypes.c_void_p).value
    except (KeyError, AttributeError, OSError):
        return None


@helper
def _pad(start: int, length: int, padded: int) -> None:
    """Copies what follows a line's last whole block, and ends it as SHA-256 asks."""
    left = length % _BLOCK
    for offset in range(0, _BLOCK, WORD_BYTES):
        store(padded + offset, load(start + length - left + offset) & -(offset < left))
        store(padded + _BLOCK + offset, 0)
    last_word, bits = padded + left - left % WORD_BYTES, 8 * (left % WORD_BYTES)
    store(last_word, load(last_word) & ((1 << bits) - 1) | 0x80 << bits)
    end = padded + (2 * _BLOCK if left >= _BLOCK - WORD_BYTES else _BLOCK)
    store(end - WORD_BYTES, reversed_bytes(8 * length))


@compiled
def _hash_with_openssl(
    transform: int, buffer: int, line_ends: Integers, gap: int, scratch: int, hashes: Hashes
) -> None:
    """Pads each line itself: OpenSSL's init, update and final cost as much as a short line.

    A group is padded before any of it is hashed, so the processor can overlap its hashes.
    """
    for first in range(0, len(line_ends), _GROUP):
        stop = min(first + _GROUP, len(line_ends))
        for line in range(first, stop):
            start = line_ends[line - 1] if line else 0
            _pad(buffer + start, line_ends[line] - gap - 1 - start, scratch + line % _GROUP * _PAD)
            for word in range(HASH_WORDS):
                hashes[line, word] = _INITIAL[word]
        for line in range(first, stop):
            start = line_ends[line - 1] if line else 0
            length = line_ends[line] - gap - 1 - start
            state, padded = (
                hashes.ctypes.data + line * HASH_WORDS * 4,
                scratch + line % _GROUP * _PAD,
            )
            for block in range(length // _BLOCK):
                call(transform, state, buffer + start + block * _BLOCK)
            call(transform, state, padded)
            if length % _BLOCK >= _BLOCK - WORD_BYTES:
                call(transform, state, padded + _BLOCK)


def hash_lines(buffer: Bytes, line_ends: Integers, gap: int) -> Hashes:
    """Leaves out each line's end, and the `gap` bytes before it."""
    if transform := block_function():
        hashes = np.empty((len(line_ends), HASH_WORDS), np.uint32)
        scratch = np.empty(_GROUP * _PAD, np.uint8)
        _hash_with_openssl(
            transform, buffer.ctypes.data, line_ends, gap, scratch.ctypes.data, hashes
        )
        return hashes
    lines = buffer.data
    digests = [
        hashlib.sha256(lines[start : end - gap - 1]).digest()
        for start, end in pairwise([0, *line_ends.tolist()])
    ]
    return np.frombuffer(b"".join(digests), ">u4").astype(np.uint32).reshape(-1, HASH_WORDS)


@compiled
def _add_words(hashes: Hashes, sums: Integers) -> None:
    for line in range(len(hashes)):
        for word in range(HASH_WORDS):
            sums[word] += hashes[line, word]


def total_of(hashes: Hashes) -> int:
    sums = np.zeros(HASH_WORDS, np.int64)
    _add_words(hashes, sums)
    return sum(total << 32 * place for place, total in enumerate(sums[::-1].tolist()))


@compiled
def write_hash_fields(hashes: Hashes, buffer: Bytes, line_ends: Integers, gap: int) -> None:
    """Fills the gap before each line end with one more field: the line's hash, in hex."""
    for line in range(len(line_ends)):
        at = line_ends[line] - 1 - gap
        buffer[at], buffer[at + 1], buffer[at + gap - 1] = _COMMA, _QUOTE, _QUOTE
        for digit in range(8 * HASH_WORDS):
            nibble = hashes[line, digit >> 3] >> 28 - 4 * (digit & 7) & 15
            buffer[at + 2 + digit] = _HEX_DIGITS[nibble]
