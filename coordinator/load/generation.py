"""Generation under leases, with a checkpoint for each unit, and which objects it wrote."""

import re
from collections.abc import Iterator
from time import monotonic

from attrs import asdict, frozen

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.attempt.planner import GenerationPlan, plan_generation
from coordinator.evidence.load import SourceSummary
from coordinator.fleet.fleet import Fleet
from coordinator.load.checkpoints import Identity, UnitCheckpoint, UnitJournal, digest_of_plan
from coordinator.load.source import (
    OBJECTS_FILE,
    add_unit,
    empty_source,
    objects_of,
    write_objects_file,
)
from coordinator.load.steps import TaskProgress
from coordinator.scenario.model import Scenario
from coordinator.targets.locations import source_store
from shared.base.build import build_id
from shared.base.finding_codes import Code
from shared.object_store import ObjectReceipt, open_store, with_keys
from shared.protocol.generation import TABLES_OF, GenerationTask, UnitResult
from shared.protocol.leases import LeaseKind

_KEY = re.compile(r"(\w+)/(\d{8})-(\d{6})\.csv", re.ASCII)


def plan_of(scenario: Scenario, attempt: Attempt) -> GenerationPlan:
    target_bytes = scenario.prepare.csv_object_target_bytes
    return plan_generation(attempt.world, target_bytes, attempt.layout)


def _digest_of(plan: GenerationPlan) -> str:
    return digest_of_plan(
        {
            "world": asdict(plan.world),
            "object_target_bytes": plan.object_target_bytes,
            "layout_version": plan.layout,
            "units": plan.unit_count,
        }
    )


def unit_journal(attempt: Attempt, plan: GenerationPlan) -> UnitJournal:
    path = attempt.checkpoints / "units.jsonl"
    return UnitJournal(path, Identity.of(attempt, _digest_of(plan)))


class Generation:
    def __init__(self, env: Environment) -> None:
        self._env, self._plan = env, plan_of(env.scenario, env.attempt)
        self.store = source_store(env.scenario, env.attempt)
        self.plan_digest = _digest_of(self._plan)
        self._journal = unit_journal(env.attempt, self._plan)
        self.source = empty_source()
        self.fresh_keys: set[str] = set()  # Of the objects that this prepare wrote.
        self._done: set[int] = set()
        self._builds: set[str] = set()
        self._resumed_units = 0
        self._elapsed_s = self._cpu_s = 0.0

    def resume(self) -> None:
        """Take over each unit that has a checkpoint and whose objects are all still there."""
        if self._journal.is_foreign():
            self._env.findings.warn(
                Code.FOREIGN_CHECKPOINTS,
                "The generation checkpoints belong to another run, attempt, size or plan, "
                "so they are not honoured.",
            )
        self._journal.begin()
        store = open_store(self.store)
        store.sweep()
        stored = {key for key, _ in store.list()}
        for checkpoint in self._journal.latest():
            if all(each.key in stored for each in _receipts(checkpoint.result)):
                self._count(checkpoint)
        self._resumed_units = len(self._done)
        if self._done:
            self._env.console.say(
                f"Resuming: {len(self._done):,} of {self._plan.unit_count:,} units are generated."
            )

    @property
    def share_left(self) -> float:
        return 1 - len(self._done) / self._plan.unit_count

    def run(self, fleet: Fleet) -> None:
        plan, zero_s = self._plan, monotonic() - self._elapsed_s
        numbers = [number for number in range(plan.unit_count) if number not in self._done]

        def task_of(number: int) -> GenerationTask:
            unit, store = plan.unit(number), with_keys(self.store)
            return GenerationTask(plan.world, unit, plan.object_target_bytes, plan.layout, store)

        def on_done(number: int, unit: UnitResult) -> None:
            checkpoint = UnitCheckpoint(unit, build_id(), monotonic() - zero_s)
            self._journal.add(checkpoint)
            self._count(checkpoint)
            self.fresh_keys.update(each.key for each in _receipts(unit))
            progress.finish(number, unit.bytes)

        total = sum(plan.unit(number).estimated_bytes for number in numbers)
        with self._env.console.progress("generate", total) as bar:
            progress = TaskProgress(bar)
            fleet.run_tasks(
                LeaseKind.GENERATION,
                numbers,
                task_of,
                UnitResult,
                on_done=on_done,
                on_progress=progress.report,
                local_only=not self.store.is_s3,
            )

    def summarize(self) -> SourceSummary:
        """Write every object's receipt to the side file, and return the receipt's `source`."""
        for content in self.source.values():
            content.objects.sort(key=lambda each: each.key)
        write_objects_file(self._env.attempt, self._object_receipts())
        objects = objects_of(self.source)
        return SourceSummary(
            kind=self._env.scenario.prepare.source_kind,
            format=self._env.scenario.prepare.source_format,
            uri=self.store.uri_of(""),
            publication="s3_multipart" if self.store.is_s3 else "local_rename",
            bytes=sum(each.bytes for each in objects),
            object_count=len(objects),
            object_target_bytes=self._plan.object_target_bytes,
            objects_file=OBJECTS_FILE,
            plan_digest=self.plan_digest,
            units=self._plan.unit_count,
            resumed_units=self._resumed_units,
            builds=sorted(self._builds),
            generation_seconds=self._elapsed_s,
            generation_cpu_seconds=self._cpu_s,
        )

    def _count(self, checkpoint: UnitCheckpoint) -> None:
        add_unit(self.source, checkpoint.result)
        self._done.add(checkpoint.result.number)
        self._builds.add(checkpoint.build)
        self._cpu_s += checkpoint.result.cpu_seconds
        self._elapsed_s = max(self._elapsed_s, checkpoint.elapsed_seconds)

    def _object_receipts(self) -> Iterator[ObjectReceipt]:
        """Read back from the journal: the part receipts of a large world outgrow memory."""
        for checkpoint in self._journal.latest():
            yield from _receipts(checkpoint.result)


def _receipts(unit: UnitResult) -> Iterator[ObjectReceipt]:
    return (each for table in unit.tables.values() for each in table.objects)


@frozen
class SourceKeys:
    """A finished unit's objects have receipts. One that was cut short has its keys in the plan."""

    plan: GenerationPlan
    generation_began: bool
    object_counts: dict[int, dict[str, int]]  # By finished unit, then by table.

    @classmethod
    def read(cls, attempt: Attempt, plan: GenerationPlan) -> "SourceKeys":
        journal = unit_journal(attempt, plan)
        finished = journal.latest() if journal.exists() and not journal.is_foreign() else ()
        counts = {
            each.result.number: {name: len(x.objects) for name, x in each.result.tables.items()}
            for each in finished
        }
        return cls(plan, journal.exists() or (attempt.root / "prepare.json").exists(), counts)

    def holds(self, key: str) -> bool:
        parts = _KEY.fullmatch(key)
        if not (parts and self.generation_began):
            return False
        table, unit, number = parts[1], int(parts[2]), int(parts[3])
        if unit in self.object_counts:
            return number < self.object_counts[unit].get(table, 0)
        return unit < self.plan.unit_count and table in TABLES_OF[self.plan.unit(unit).subject]
