"""The baseline that needs no backup: the source is imported again."""

from attrs import asdict

from coordinator.load.choices import table_source
from coordinator.load.finishing import add_late_indexes, gather_statistics
from coordinator.load.importing import import_tables
from coordinator.load.locations import source_store
from coordinator.load.source import Source, objects_of
from coordinator.load.source_check import check_here, listing_problems, shortened
from coordinator.stages.stage import Context
from coordinator.targets import ownership
from coordinator.targets.baseline import Evidence
from coordinator.targets.importer import ImportReceipt, TableSource
from coordinator.targets.preflight import infile_problems
from coordinator.targets.target import Target
from coordinator.targets.tidb.key_transit import import_key_problems
from shared.errors import Refusal
from shared.object_store import StoreError


class ReloadBaseline:
    def __init__(self, context: Context, target: Target, source: Source) -> None:
        self._context, self._target, self._source = context, target, source
        self._store = source_store(context)

    def take(self) -> Evidence:
        return {"kind": "reload", "source_uri": self._store.uri_of("")}

    def check(self, taken: Evidence) -> None:
        scenario, target = self._context.scenario, self._target
        if problems := infile_problems(scenario, target) + import_key_problems(scenario, target):
            raise Refusal(*problems)
        objects = objects_of(self._source)
        try:
            problems = listing_problems(self._store, objects)
            problems = problems or check_here(self._context, self._store, objects)
        except StoreError as error:
            raise Refusal(*error.problems) from error
        if problems:
            raise Refusal(
                *shortened(problems),
                "The baseline cannot be restored, so nothing was dropped. "
                "Put the source back as it was, or start a new attempt.",
            )

    def restore(self, taken: Evidence) -> Evidence:
        context, target, source = self._context, self._target, self._source
        ownership.drop_tables(target, context.attempt)
        ownership.create_tables(target, context.attempt)
        imports: Evidence = {}

        def record(table: TableSource, receipt: ImportReceipt) -> None:
            imports[table.table] = asdict(receipt)

        tables = [table_source(context, target, *entry) for entry in source.items()]
        import_tables(context, target, tables, record)
        indexes = add_late_indexes(context, target, source)
        gather_statistics(context, target, source)
        return {"imports": imports, "indexes": indexes}
