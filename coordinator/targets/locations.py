"""Where an attempt keeps its source, sort workspace and backup, and how they are removed.

Each is a folder of its own that is derived from the attempt's id, never from what a store lists.
"""

import uuid
from pathlib import Path

from attrs import frozen

from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.manifest import BaselinePlan
from coordinator.evidence.receipt import Owner
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import Droppable, Scenario, StoreSettings
from shared.object_store import StoreError, StoreSpec, open_store

_PROBE = b"tipoc checks that it can write, read and delete here.\n"


@frozen
class Location:
    kind: Droppable
    store: StoreSpec

    def __str__(self) -> str:
        return f"the {self.kind.replace('_', ' ')} in {self.store.uri}"


def source_store(scenario: Scenario, attempt: Attempt) -> StoreSpec:
    base = scenario.object_store.uri
    if base is None:
        return StoreSpec(str(attempt.data.resolve() / "source"))
    return _under(scenario, attempt, base, "source")


def sort_workspace(scenario: Scenario, attempt: Attempt) -> StoreSpec | None:
    """The base of the tables' workspaces, whether or not Global Sort is on."""
    base = scenario.prepare.global_sort_uri or scenario.object_store.uri
    return _under(scenario, attempt, base, "sort") if base else None


def backup_store(scenario: Scenario, attempt: Attempt) -> StoreSpec | None:
    base = scenario.baseline.storage_uri or scenario.object_store.uri
    return _under(scenario, attempt, base, "backup") if base else None


def file_copy_folder(attempt: Attempt) -> Path:
    return attempt.data / "baseline"


def store_at(settings: StoreSettings, uri: str) -> StoreSpec:
    return StoreSpec(uri, settings.endpoint, settings.region, addressing=settings.addressing)


def _under(scenario: Scenario, attempt: Attempt, base: str, folder: str) -> StoreSpec:
    return store_at(scenario.object_store, base).child(_own_folder(attempt), folder)


def _own_folder(attempt: Attempt) -> str:
    return f"tipoc-{attempt.id}"


def locations(scenario: Scenario, attempt: Attempt) -> list[Location]:
    stores: dict[Droppable, StoreSpec | None] = {
        "source": source_store(scenario, attempt),
        "sort_workspace": sort_workspace(scenario, attempt),
        "baseline": backup_store(scenario, attempt),
    }
    return [Location(kind, store) for kind, store in stores.items() if store]


def preflight_stores(scenario: Scenario, attempt: Attempt) -> list[str]:
    """Write, read, list and delete in each S3 location, and return the problems."""
    for location in locations(scenario, attempt):
        if location.store.is_s3:
            try:
                _probe(location.store.child(f"probe-{uuid.uuid4().hex}"))
            except StoreError as error:
                return error.problems  # The others share its endpoint and keys.
    return []


def _probe(spec: StoreSpec) -> None:
    store = open_store(spec, patient=False)
    writer = store.create("probe", len(_PROBE))
    try:
        writer.write(_PROBE)
        writer.finish()
    finally:
        writer.abort()
    try:
        intact = b"".join(store.read("probe")) == _PROBE
    finally:
        listed = store.delete().objects
    if not intact or listed != 1:
        raise StoreError(
            f"The store at {spec.uri} did not give back an object that was just written to it. "
            "Use a store whose reads and listings are consistent."
        )


@frozen
class _UsedLocation:
    kind: Droppable
    uri: str


@frozen
class _UsedLocations:
    locations: list[_UsedLocation]


def record_locations(scenario: Scenario, attempt: Attempt) -> None:
    """Call this before writing to any: by cleanup, the scenario may name other places."""
    used = [
        _UsedLocation(each.kind, each.store.uri)
        for each in _ever_used(scenario, attempt)
        if each.store.is_s3  # A local folder moves with its attempt root.
    ]
    write_parts(_record(attempt), Owner(attempt.id), _UsedLocations(used))


def _record(attempt: Attempt) -> Path:
    return attempt.checkpoints / "locations.json"


def _ever_used(scenario: Scenario, attempt: Attempt) -> list[Location]:
    path, settings = _record(attempt), scenario.object_store
    earlier = [
        Location(each.kind, store_at(settings, each.uri))
        for each in (read_part(path, _UsedLocations).locations if path.exists() else [])
        if f"/{_own_folder(attempt)}/" in each.uri
    ]
    return list(dict.fromkeys([*locations(scenario, attempt), *earlier]))


@frozen
class Removals:
    remove: list[Location]
    kept: list[str]  # A sentence for each location that the policy names but that must stay.


def plan_removals(scenario: Scenario, attempt: Attempt) -> Removals:
    """What `cleanup.drop` comes to in the stores."""
    if attempt.attached_to:  # It has stored nothing.
        return Removals([], [])
    drop = scenario.cleanup.drop
    named = [location for location in _ever_used(scenario, attempt) if location.kind in drop]
    load = attempt.load()
    reloads = baseline_kind(scenario) != "br" or (load and load.baseline.kind != "br")
    if "baseline" in [*drop, *attempt.dropped()] or not reloads:
        return Removals(named, [])
    return Removals(
        [location for location in named if location.kind != "source"],
        [
            f"Keeping {location}: a restore may reload it. Drop baseline to remove it."
            for location in named
            if location.kind == "source"
        ],
    )


def br_plan(scenario: Scenario, attempt: Attempt) -> BaselinePlan:
    """It needs no server."""
    settings, storage = scenario.baseline, backup_store(scenario, attempt)
    uri = storage.uri if storage else None
    return BaselinePlan("br", settings.tiup_component, settings.pd, uri, with_statistics=True)
