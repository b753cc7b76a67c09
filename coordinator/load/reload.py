"""The baseline that needs no backup: the source is imported again."""

from collections.abc import Sequence

from coordinator.attempt.environment import Environment
from coordinator.evidence.load import ImportReceipt, KeptSource, RestoreDetail, TakenBaseline
from coordinator.load.after_load import prepared_schema
from coordinator.load.finishing import add_late_indexes
from coordinator.load.importing import import_tables
from coordinator.load.source import Source, objects_of, table_source
from coordinator.load.source_check import check_here, listing_problems, shortened
from coordinator.targets import ownership
from coordinator.targets.loading import Baseline, TableSource
from coordinator.targets.locations import source_store
from coordinator.targets.ownership import drop_tables
from coordinator.targets.target import Target
from shared.base.errors import Refusal, refuse_for
from shared.object_store import StoreError


class ReloadBaseline(Baseline):
    kind = "reload"
    imports_again = True

    def __init__(self, env: Environment, target: Target, source: Source) -> None:
        self._env, self._target, self._source = env, target, source
        self._store = source_store(env.scenario, env.attempt)

    def take(self) -> KeptSource:
        return KeptSource(self._store.uri_of(""))

    def statements_due(
        self, of_prepare: Sequence[str], further: Sequence[str]
    ) -> tuple[Sequence[str], int]:
        return [*of_prepare, *further], 0

    def check(self, taken: TakenBaseline) -> None:
        refuse_for(self._target.engine.key_problems(self._env.scenario))
        objects = objects_of(self._source)
        try:
            problems = listing_problems(self._store, objects)
            problems = problems or check_here(self._env.console, self._store, objects)
        except StoreError as error:
            raise Refusal(*error.problems) from error
        if problems:
            raise Refusal(
                *shortened(problems),
                "The baseline cannot be restored, so nothing was dropped. "
                "Put the source back as it was, or start a new attempt.",
            )

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        env, target, source = self._env, self._target, self._source
        drop_tables(target, env.attempt)
        options = env.scenario.schema.table_options
        definitions = prepared_schema(env.attempt).definitions
        ownership.create_tables(target, env.attempt, options=options, definitions=definitions)
        imports: dict[str, ImportReceipt] = {}

        def record(table: TableSource, receipt: ImportReceipt) -> None:
            imports[table.table] = receipt

        tables = [
            table_source(env.scenario, env.attempt, target, *entry) for entry in source.items()
        ]
        import_tables(env, target, tables, record)
        indexes = add_late_indexes(env.scenario, env.console, target, source)
        return RestoreDetail(imports=imports, indexes=indexes)
