"""The steps of a load that each engine does in its own way: import, statistics and baseline."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from attrs import frozen

from coordinator.evidence.load import (
    BrBackup,
    ImportReceipt,
    RestoreDetail,
    TableStatistics,
    TakenBaseline,
)
from coordinator.scenario.model import BaselineKind
from shared.base.errors import Refusal
from shared.db.queries import Connection
from shared.object_store import StoreSpec
from shared.protocol.generation import SourceObject
from shared.protocol.leases import Advance

STATISTICS_PATIENCE_S = 150.0  # For a server to show those that it has gathered.


@frozen
class TableSource:
    table: str
    columns: tuple[str, ...]  # In the CSV's order.
    store: StoreSpec  # Holds `objects`, and nothing else under <table>/. It has no keys.
    objects: tuple[SourceObject, ...]
    sort_workspace: StoreSpec | None  # This table's own, when Global Sort is to be used.

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.objects)

    @property
    def bytes(self) -> int:
        return sum(each.bytes for each in self.objects)


Imported = Callable[[TableSource, ImportReceipt], None]


class Importer(Protocol):
    def import_tables(
        self, sources: Sequence[TableSource], advance: Advance, imported: Imported
    ) -> None:
        """Fill each table, none of which is meant to be empty, or raise Failure.

        A dead coordinator may have left any of them in any state, so ask the server first: adopt
        an import that is running or whole, and empty a half-loaded table once nothing writes to
        it. Call `imported`, in this thread, as each table ends with all its rows. `advance` takes
        source bytes, from any thread.
        """


class SizesUnknown(Exception):
    """Why a server does not tell what its tables take on disk."""


class Statistics(Protocol):
    def analyze(self, connection: Connection, table: str) -> None:
        """Run ANALYZE TABLE, or raise Failure. Several tables are analyzed at once."""

    def validate(
        self, connection: Connection, rows: Mapping[str, int]
    ) -> dict[str, TableStatistics]:
        """Judge each table's statistics against its true row count, which may be 0."""

    def stored_bytes(self, connection: Connection, tables: Collection[str]) -> dict[str, int]:
        """What each takes on disk, with its indexes. Raises SizesUnknown, and never estimates."""


class CannotServe(Exception):
    """A baseline has found that only a reload will do. It has left the tables as they were."""


class Baseline(Protocol):
    """A way back to the prepared world."""

    kind: BaselineKind
    imports_again: bool = False  # Whether a restore writes the rows anew, and with no statistics.
    is_exact_copy: bool = False  # Whether it is the stopped server's files, proved by their hashes.

    def can_serve(self, taken: TakenBaseline) -> bool:
        """If not, a restore reloads."""
        return True

    def statements_due(
        self, of_prepare: Sequence[str], further: Sequence[str]
    ) -> tuple[Sequence[str], int]:
        """What a restore must send of schema.after_load, and how many of those it holds already."""
        return further, 0

    def take(self) -> TakenBaseline:
        """Save the prepared world. An earlier call may have been killed half way."""

    def check(self, taken: TakenBaseline) -> None:
        """Raise Refusal unless `restore` can be expected to work. Changes nothing."""

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        """Replace the 33 tables, any or all of which may be missing, as may their database.

        A backup or a copy brings all of them back as prepare left them. A reload stops at the late
        indexes, and the caller goes on with schema.after_load and statistics.
        """


def backup_in(taken: TakenBaseline) -> BrBackup:
    if not isinstance(taken, BrBackup):
        raise Refusal('Prepare took no BR backup of this world. Set baseline.kind = "reload".')
    return taken
