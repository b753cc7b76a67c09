"""The boundary before an import: the store holds what the receipts say, and nothing else."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from coordinator.attempt.console import Console
from coordinator.fleet.fleet import Fleet
from coordinator.load.steps import TaskProgress
from shared.base.host import usable_cores
from shared.object_store import StoreSpec, open_store, with_keys
from shared.protocol.generation import (
    SourceObject,
    VerificationResult,
    VerificationTask,
    read_back,
)
from shared.protocol.leases import LeaseKind
from shared.world.catalog import TABLES

MOST_PROBLEMS_SHOWN = 10
_LEASES_FOR_A_WORKER = 4
_MOST_BYTES_IN_A_LEASE = 2**30
_MOST_OBJECTS_IN_A_LEASE = 1000


def listing_problems(spec: StoreSpec, objects: Iterable[SourceObject]) -> list[str]:
    """What a table's wildcard would match must equal its receipts exactly."""
    stored = {key: size for key, size in open_store(spec).list() if _matches_a_wildcard(key)}
    problems = []
    for expected in objects:
        size = stored.pop(expected.key, None)
        if size is None:
            problems.append(_problem(spec, expected.key, "is missing"))
        elif size != expected.bytes:
            sizes = f"has {size:,} bytes, and its receipt says {expected.bytes:,}"
            problems.append(_problem(spec, expected.key, sizes))
    return problems + [_problem(spec, key, "has no receipt") for key in stored]


def _matches_a_wildcard(key: str) -> bool:
    folder, _, name = key.partition("/")
    return folder in TABLES and name.endswith(".csv") and "/" not in name


def check_under_leases(
    console: Console, fleet: Fleet, spec: StoreSpec, objects: Sequence[SourceObject]
) -> list[str]:
    total = sum(each.bytes for each in objects)
    share = total // (_LEASES_FOR_A_WORKER * max(1, len(fleet.workers())))
    batches = list(_batches(objects, min(share, _MOST_BYTES_IN_A_LEASE)))
    problems: list[str] = []

    def on_done(number: int, result: VerificationResult) -> None:
        problems.extend(_differences(spec, batches[number], result))
        progress.finish(number, sum(each.bytes for each in result.found))

    with console.progress("verify source", total) as bar:
        progress = TaskProgress(bar)
        fleet.run_tasks(
            LeaseKind.VERIFICATION,
            range(len(batches)),
            lambda number: VerificationTask(with_keys(spec), batches[number]),
            VerificationResult,
            on_done=on_done,
            on_progress=progress.report,
            local_only=not spec.is_s3,
        )
    return problems


def check_here(console: Console, spec: StoreSpec, objects: Sequence[SourceObject]) -> list[str]:
    """The same check in this process, for a restore, which has no fleet."""
    store = open_store(spec)
    with (
        console.progress("verify source", sum(each.bytes for each in objects)) as bar,
        ThreadPoolExecutor(usable_cores(), "verify") as pool,
    ):
        results = pool.map(lambda each: read_back(store, [each], bar.advance), objects)
        try:
            return [
                problem
                for expected, result in zip(objects, results, strict=True)
                for problem in _differences(spec, [expected], result)
            ]
        finally:
            pool.shutdown(cancel_futures=True)


def shortened(problems: list[str]) -> list[str]:
    hidden = len(problems) - MOST_PROBLEMS_SHOWN
    more = [f"{hidden:,} more objects fail the same check."] if hidden > 0 else []
    return problems[:MOST_PROBLEMS_SHOWN] + more


def _batches(objects: Iterable[SourceObject], size: int) -> Iterator[tuple[SourceObject, ...]]:
    batch: list[SourceObject] = []
    held = 0
    for each in objects:
        batch.append(each)
        held += each.bytes
        if held >= size or len(batch) == _MOST_OBJECTS_IN_A_LEASE:
            yield tuple(batch)
            batch, held = [], 0
    if batch:
        yield tuple(batch)


def _differences(
    spec: StoreSpec, objects: Sequence[SourceObject], result: VerificationResult
) -> list[str]:
    return [
        _problem(spec, expected.key, f"holds {_shown(found)}; its receipt says {_shown(expected)}")
        for expected, found in zip(objects, result.found, strict=True)
        if found != expected
    ]


def _shown(stored: SourceObject) -> str:
    return f"{stored.rows:,} rows with SHA-256 {stored.sha256}"


def _problem(spec: StoreSpec, key: str, what: str) -> str:
    table = key.partition("/")[0]
    return f"Table {table} fails the check before import: the object {spec.uri_of(key)} {what}."
