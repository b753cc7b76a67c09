"""A table's digest: the sum of its CSV lines' SHA-256. Each dialect has it in SQL.

Order does not matter, duplicates do, and the totals of parts add up to that of the whole.
"""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from attrs import frozen

ALGORITHM = "tipoc-csv-sha256-sum-v1"
NULL = b"\\N"
# The backslash comes first, or it would escape the escapes.
ESCAPES = ((b"\\", b"\\\\"), (b'"', b'\\"'), (b"\n", b"\\n"), (b"\r", b"\\r"))
LIMBS = 4


@frozen
class Digest:
    count: int = 0
    total_hex: str = "0" * 64  # As text, since JSON readers cut long numbers short.

    @classmethod
    def of(cls, count: int, total: int) -> "Digest":
        return cls(count, f"{total % 2**256:064x}")

    @property
    def total(self) -> int:
        return int(self.total_hex, 16)

    @property
    def hex(self) -> str:
        return sha256(json.dumps([ALGORITHM, self.count, self.total]).encode()).hexdigest()

    def __add__(self, other: "Digest") -> "Digest":
        return Digest.of(self.count + other.count, self.total + other.total)


def escape(text: bytes) -> bytes:
    for plain, escaped in ESCAPES:
        text = text.replace(plain, escaped)
    return text


def digest_from_sql(row: Sequence[Any]) -> Digest:
    total = 0
    for limb in row[1 : 1 + LIMBS]:
        total = (total << 64) + int(limb or 0)
    return Digest.of(int(row[0]), total)
