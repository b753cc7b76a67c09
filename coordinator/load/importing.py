"""Tables go from the source into the server, and earn their checkpoints."""

from collections.abc import Sequence

import msgspec
from attrs import asdict

from coordinator.attempt.environment import Environment
from coordinator.evidence.load import (
    HeldTable,
    ImportDetail,
    ImportReceipt,
    LoadedTable,
    TableImport,
)
from coordinator.load.checkpoints import Identity, TableCheckpoints, TableState, digest_of_plan
from coordinator.load.source import Source, sql_threads, table_evidence, table_source
from coordinator.load.table_check import Boundary, check_tables
from coordinator.targets import ownership
from coordinator.targets.database_lock import end_leftover_sessions
from coordinator.targets.loading import Imported, TableSource
from coordinator.targets.ownership import drop_tables
from coordinator.targets.target import Target
from shared.base.finding_codes import Code


def import_tables(
    env: Environment, target: Target, sources: Sequence[TableSource], imported: Imported
) -> None:
    """An empty table is passed over, since TiDB refuses to import nothing."""
    executor = target.engine.import_executor(env.scenario)
    for source in sources:
        if not source.rows:
            detail = ImportDetail(skipped="the table is empty")
            imported(source, ImportReceipt(executor, 0, detail=detail))
    with env.console.progress("import", sum(source.bytes for source in sources)) as bar:
        filled = [source for source in sources if source.rows]
        importer = target.engine.importer(env, sql_threads(env.scenario, target))
        importer.import_tables(filled, bar.advance, imported)


class Importing:
    def __init__(self, env: Environment, target: Target, source: Source, plan_digest: str) -> None:
        self._env, self._target, self._source = env, target, source
        self._tables = {
            table: table_source(env.scenario, env.attempt, target, table, content)
            for table, content in source.items()
        }
        identities = {
            table: Identity.of(env.attempt, self._table_plan_digest(each, plan_digest))
            for table, each in self._tables.items()
        }
        folder = env.attempt.checkpoints / "tables"
        self._checkpoints = TableCheckpoints(folder, identities)
        self._resumed: set[str] = set()

    def _table_plan_digest(self, table: TableSource, plan_digest: str) -> str:
        return digest_of_plan(
            {
                "generation": plan_digest,
                "table": table.table,
                "columns": table.columns,
                "digest": self._source[table.table].digest.hex,
                "executor": self._target.engine.import_executor(self._env.scenario),
                "global_sort_uri": table.sort_workspace.uri if table.sort_workspace else None,
            }
        )

    def resume(self) -> None:
        """Settle which tables are still to be imported. Changes nothing in the server."""
        console, checkpoints = self._env.console, self._checkpoints
        if checkpoints.foreign:
            self._env.findings.warn(
                Code.FOREIGN_CHECKPOINTS,
                f"The checkpoints of {', '.join(checkpoints.foreign)} are damaged, or belong to "
                "another run, attempt, size or plan, so they are not honoured.",
            )
        present = ownership.owned_tables(self._target, self._env.attempt)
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
        target, attempt, checkpoints = self._target, self._env.attempt, self._checkpoints
        end_leftover_sessions(target, self._env.console)
        rejected = [t for t in self._tables if checkpoints.state(t) is TableState.REJECTED]
        drop_tables(target, attempt, rejected)
        for table in rejected:
            checkpoints.forget(table)
        ownership.create_tables(target, attempt, options=self._env.scenario.schema.table_options)

        def loaded(source: TableSource, receipt: ImportReceipt) -> None:
            checkpoints.write(source.table, TableState.LOADED, receipt)
            self._env.console.log(f"Table {source.table} is loaded: {receipt.rows:,} rows.")

        import_tables(self._env, target, [self._tables[t] for t in self.pending()], loaded)

    def verify(self, at: Boundary | None = None) -> dict[str, LoadedTable]:
        """Return each table's evidence. A resumed table is checked too: it may have changed."""
        checkpoints = self._checkpoints
        boundaries = {
            table: Boundary.RESUME
            if checkpoints.state(table) is TableState.IMPORTED
            else Boundary.IMPORT
            for table in self._tables
        }
        if at:
            boundaries = dict.fromkeys(boundaries, at)

        def record(table: str, matched: bool) -> None:
            state = TableState.IMPORTED if matched else TableState.REJECTED
            checkpoints.write(table, state, checkpoints.held[table].receipt)

        found = check_tables(self._env, self._target, self._source, boundaries, record)
        return {table: self._evidence(table, found[table]) for table in self._tables}

    def _evidence(self, table: str, held: HeldTable) -> LoadedTable:
        checkpoint = self._checkpoints.held[table]
        generated = table_evidence(self._source[table], self._tables[table].store)
        imported = asdict(checkpoint.receipt, recurse=False)
        return LoadedTable(
            **msgspec.structs.asdict(generated),
            resumed=table in self._resumed or checkpoint.receipt.adopted,
            plan_digest=checkpoint.identity.plan_digest,
            imported=TableImport(**imported, state=checkpoint.state.value),
            target=held,
        )
