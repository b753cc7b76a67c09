"""What it takes to bring published CSV into a server's tables."""

from collections.abc import Callable, Sequence
from typing import Protocol

from attrs import frozen

from coordinator.evidence.load import ImportReceipt
from shared.object_store import StoreSpec
from shared.protocol.leases import Advance
from shared.protocol.verification import SourceObject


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
