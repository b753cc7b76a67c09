"""Tables go from the source into the server, and earn their checkpoints."""

from collections.abc import Sequence
from typing import Any

from attrs import asdict

from coordinator.load.checkpoints import (
    Identity,
    TableCheckpoints,
    TableState,
    checkpoint_folder,
    digest_of_plan,
)
from coordinator.load.choices import importer_for, table_source
from coordinator.load.locations import import_executor
from coordinator.load.source import Source
from coordinator.load.table_check import Boundary, check_tables
from coordinator.stages.stage import Context
from coordinator.targets import ownership
from coordinator.targets.importer import Imported, ImportReceipt, TableSource
from coordinator.targets.load_sessions import end_leftover_sessions
from coordinator.targets.target import Target


def import_tables(
    context: Context, target: Target, sources: Sequence[TableSource], imported: Imported
) -> None:
    """An empty table is passed over, since TiDB refuses to import nothing."""
    executor = import_executor(context.scenario, target.kind)
    for source in sources:
        if not source.rows:
            imported(source, ImportReceipt(executor, 0, detail={"skipped": "the table is empty"}))
    with context.console.progress("import", sum(source.bytes for source in sources)) as bar:
        filled = [source for source in sources if source.rows]
        importer_for(context, target).import_tables(filled, bar.advance, imported)


class Importing:
    def __init__(self, context: Context, target: Target, source: Source, plan_digest: str) -> None:
        self._context, self._target, self._source = context, target, source
        self._tables = {
            table: table_source(context, target, table, content)
            for table, content in source.items()
        }
        identities = {
            table: Identity.of(context.attempt, self._table_plan_digest(each, plan_digest))
            for table, each in self._tables.items()
        }
        folder = checkpoint_folder(context.attempt) / "tables"
        self._checkpoints = TableCheckpoints(folder, identities)
        self._resumed: set[str] = set()

    def _table_plan_digest(self, table: TableSource, plan_digest: str) -> str:
        return digest_of_plan(
            {
                "generation": plan_digest,
                "table": table.table,
                "columns": table.columns,
                "digest": self._source[table.table].digest.hex,
                "executor": import_executor(self._context.scenario, self._target.kind),
                "global_sort_uri": table.sort_workspace.uri if table.sort_workspace else None,
            }
        )

    def resume(self) -> None:
        """Settle which tables are still to be imported. Changes nothing in the server."""
        console, checkpoints = self._context.console, self._checkpoints
        if checkpoints.foreign:
            console.warn(
                f"The checkpoints of {', '.join(checkpoints.foreign)} are damaged, or belong to "
                "another run, attempt, size or plan, so they are not honoured."
            )
        present = ownership.owned_tables(self._target, self._context.attempt)
        for table in self._tables.keys() - present:
            checkpoints.forget(table)
        self._resumed = {
            table
            for table in self._tables
            if checkpoints.state(table) in (TableState.LOADED, TableState.IMPORTED)
        }
        if self._resumed:
            console.say(f"Resuming: {len(self._resumed)} of {len(self._tables)} tables are loaded.")

    def pending(self) -> list[str]:
        return [table for table in self._tables if table not in self._resumed]

    def run(self) -> None:
        target, attempt, checkpoints = self._target, self._context.attempt, self._checkpoints
        end_leftover_sessions(target)
        rejected = [t for t in self._tables if checkpoints.state(t) is TableState.REJECTED]
        ownership.drop_tables(target, attempt, rejected)
        for table in rejected:
            checkpoints.forget(table)
        ownership.create_tables(target, attempt)

        def loaded(source: TableSource, receipt: ImportReceipt) -> None:
            checkpoints.write(source.table, TableState.LOADED, receipt)
            self._context.console.log(f"Table {source.table} is loaded: {receipt.rows:,} rows.")

        import_tables(self._context, target, [self._tables[t] for t in self.pending()], loaded)

    def verify(self) -> dict[str, dict[str, Any]]:
        """Return each table's evidence. A resumed table is checked too: it may have changed."""
        checkpoints = self._checkpoints
        boundaries = {
            table: Boundary.RESUME
            if checkpoints.state(table) is TableState.IMPORTED
            else Boundary.IMPORT
            for table in self._tables
        }

        def record(table: str, matched: bool) -> None:
            state = TableState.IMPORTED if matched else TableState.REJECTED
            checkpoints.write(table, state, checkpoints.held[table].receipt)

        found = check_tables(self._context, self._target, self._source, boundaries, record)
        return {
            table: {
                "resumed": table in self._resumed or checkpoint.receipt.adopted,
                "plan_digest": checkpoint.identity.plan_digest,
                "import": {"state": checkpoint.state.value, **asdict(checkpoint.receipt)},
                "target": found[table],
            }
            for table, checkpoint in checkpoints.held.items()
        }
