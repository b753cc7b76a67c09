"""What a prepare has finished, kept so that the next one need not do it again."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import msgspec
import orjson
from attrs import asdict, frozen

from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.files import (
    FORMAT_VERSION,
    flush_to_disk,
    write_lines,
)
from coordinator.evidence.load import ImportReceipt
from shared.base.errors import Refusal
from shared.protocol.generation import UnitResult


def digest_of_plan(plan: Mapping[str, object]) -> str:
    return hashlib.sha256(orjson.dumps(plan, option=orjson.OPT_SORT_KEYS)).hexdigest()


@frozen
class Identity:
    """A checkpoint counts only for the prepare that has all of these in common with it."""

    run_id: str
    attempt_id: str
    profile_id: int  # The size.
    plan_digest: str

    @classmethod
    def of(cls, attempt: Attempt, plan_digest: str) -> "Identity":
        return cls(attempt.name, attempt.id, attempt.world.size, plan_digest)


@frozen
class UnitCheckpoint:
    result: UnitResult
    build: str
    elapsed_seconds: float  # Spent on generation until now, by this prepare and earlier ones.


class UnitJournal:
    """A header, then a line for each finished unit, so a checkpoint costs one append."""

    def __init__(self, path: Path, identity: Identity) -> None:
        self._path = path
        self._header = orjson.dumps({"format_version": FORMAT_VERSION, **asdict(identity)})

    def exists(self) -> bool:
        return self._path.exists()

    def is_foreign(self) -> bool:
        if not self._path.exists():
            return False
        with self._path.open("rb") as file:
            return file.readline().strip() != self._header

    def begin(self) -> None:
        if not self._path.exists() or self.is_foreign():
            write_lines(self._path, [self._header.decode()])

    def latest(self) -> Iterator[UnitCheckpoint]:
        """A unit that lost an object was made again, and has two lines."""
        last_line = {entry.result.number: line for line, entry in self._entries()}
        for line, entry in self._entries():
            if last_line[entry.result.number] == line:
                yield entry

    def _entries(self) -> Iterator[tuple[int, UnitCheckpoint]]:
        with self._path.open("rb") as file:
            file.readline()
            for line, text in enumerate(file):
                # A line torn by a crash or a full disk only means that its unit is not done.
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    yield line, msgspec.json.decode(text, type=UnitCheckpoint)

    def add(self, checkpoint: UnitCheckpoint) -> None:
        with self._path.open("ab") as file:
            # The line end comes first, to part this line from a torn one.
            file.write(b"\n" + msgspec.json.encode(checkpoint))
            file.flush()
            flush_to_disk(file.fileno())


class TableState(StrEnum):
    LOADED = "loaded"  # The server has said so, but the digest is still to be checked.
    IMPORTED = "imported"  # Terminal: the digest matched.
    REJECTED = "rejected"  # It did not. The table is kept until the next prepare.


@frozen
class TableCheckpoint:
    identity: Identity
    state: TableState
    receipt: ImportReceipt


class TableCheckpoints:
    def __init__(self, folder: Path, identities: dict[str, Identity]) -> None:
        self._folder, self.identities = folder, identities
        self.held: dict[str, TableCheckpoint] = {}
        self.foreign: list[str] = []
        for table in identities:
            if self._path(table).exists():
                self._admit(table)

    def _admit(self, table: str) -> None:
        try:
            checkpoint = read_part(self._path(table), TableCheckpoint)
        except Refusal:
            checkpoint = None
        if checkpoint and checkpoint.identity == self.identities[table]:
            self.held[table] = checkpoint
        else:
            self.foreign.append(table)

    def state(self, table: str) -> TableState | None:
        return self.held[table].state if table in self.held else None

    def write(self, table: str, state: TableState, receipt: ImportReceipt) -> None:
        checkpoint = TableCheckpoint(self.identities[table], state, receipt)
        write_parts(self._path(table), checkpoint)
        self.held[table] = checkpoint

    def forget(self, table: str) -> None:
        self._path(table).unlink(missing_ok=True)
        self.held.pop(table, None)

    def _path(self, table: str) -> Path:
        return self._folder / f"{table}.json"
