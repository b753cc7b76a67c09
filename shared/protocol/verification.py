"""The first boundary: stored objects, read back and held against their receipts."""

import hashlib
from collections.abc import Iterable

from attrs import frozen

from shared.object_store import Store, StoreSpec
from shared.protocol.leases import Advance


@frozen
class SourceObject:
    """An object's receipt without its parts, small enough to keep a million of."""

    key: str
    bytes: int
    sha256: str
    rows: int

    @property
    def table(self) -> str:
        return self.key.partition("/")[0]


@frozen
class VerificationTask:
    store: StoreSpec
    objects: tuple[SourceObject, ...]


@frozen
class VerificationResult:
    found: tuple[SourceObject, ...]  # As read, in the task's order. The coordinator judges them.


def read_back(
    store: Store, objects: Iterable[SourceObject], advance: Advance
) -> VerificationResult:
    found = []
    for expected in objects:
        sha256, size, rows = hashlib.sha256(), 0, 0
        for chunk in store.read(expected.key):
            sha256.update(chunk)
            size += len(chunk)
            rows += chunk.count(b"\n")  # Line ends inside text are escaped.
            advance(len(chunk))
        found.append(SourceObject(expected.key, size, sha256.hexdigest(), rows))
    return VerificationResult(tuple(found))
