"""The few commands of the MySQL protocol that the tuned transport sends."""

import struct
from collections.abc import Callable
from functools import cache, lru_cache, partial
from operator import call

from worker.sessions.literals import BARE, Spell, placeholders
from worker.sessions.mysql.replies import LONGEST_PACKET
from worker.transactions.statement import Kind, Statement

_PING, _PREPARE, _EXECUTE = b"\x0e", b"\x16", b"\x17"
_BIGINT, _DECIMAL, _STRING = b"\x08\0", b"\xf6\0", b"\xfd\0"
_TYPES = {Kind.INT: _BIGINT, Kind.MONEY: _DECIMAL, Kind.RATE: _DECIMAL}
_HEADER = struct.Struct("<I").pack  # Three bytes of length, and sequence number 0.
_ONE_BYTE = [bytes([size]) for size in range(251)]
_VALUES_KEPT = 1024  # Statuses, types and a transaction's time recur, and a hit runs no Python.

Packer = Callable[..., bytes]  # From a call's values to its packet.


def packet(payload: bytes) -> bytes:
    if len(payload) >= LONGEST_PACKET:
        raise ValueError("it is longer than 16 MB")
    return _HEADER(len(payload)) + payload


PING = packet(_PING)


def prepare(sql: str) -> bytes:
    return packet(_PREPARE + sql.encode())


def executor(statement: Statement, handle: int, attributes: bool) -> Packer:
    kinds, spread = placeholders(statement)
    start = _EXECUTE + struct.pack("<IBI", handle, 0, 1)  # No cursor, one iteration.
    if kinds:
        types = [_TYPES.get(kind, _STRING) + b"\0" * attributes for kind in kinds]
        no_nulls = bytes((len(kinds) + 7) // 8)
        start += _length(len(kinds)) * attributes + no_nulls + b"\1" + b"".join(types)
    if not spread and all(kind is Kind.INT for kind in kinds):
        start = _HEADER(len(start) + 8 * len(kinds)) + start
        return partial(_integers(len(start), len(kinds)), start)
    return _mixed(statement, start)


@cache
def _integers(start_size: int, count: int) -> Packer:
    return struct.Struct(f"<{start_size}s{count}q").pack


def _mixed(statement: Statement, start: bytes) -> Packer:
    _, spread = placeholders(statement)
    encoders = [_ENCODERS[kind] for kind in statement.parameters.values()]

    if len(encoders) == 1 and not spread:
        [encode] = encoders
        return lambda value: packet(start + encode(value))

    def pack(*values: int | str) -> bytes:
        if len(values) != len(encoders):
            raise ValueError(f"it takes {len(encoders)}")
        cells = map(call, encoders, values)
        return packet(start + b"".join(spread(tuple(cells)) if spread else cells))

    return pack


def _length(size: int) -> bytes:
    if size < 251:
        return _ONE_BYTE[size]
    return b"\xfc" + size.to_bytes(2, "little") if size < 2**16 else b"\xfd" + _HEADER(size)[:3]


def _with_length(spell: Spell) -> Spell:
    @lru_cache(maxsize=_VALUES_KEPT)
    def encode(value: int | str) -> bytes:
        text = spell(value)
        return _length(len(text)) + text

    return encode


# Times travel as strings, so that a statement means what it does as text.
_ENCODERS = {kind: _with_length(spell) for kind, spell in BARE.items()}
_ENCODERS[Kind.INT] = struct.Struct("<q").pack
