"""Where an attempt keeps its source, sort workspace and backup, and how they are removed.

Each is a folder of its own that is derived from the attempt's id, never from what a store lists.
"""

import uuid
from pathlib import Path

from attrs import frozen

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.manifest import BaselinePlan
from coordinator.evidence.receipt import Owner
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import Droppable, StoreSettings
from shared.object_store import StoreError, StoreSpec, open_store

_PROBE = b"tipoc checks that it can write, read and delete here.\n"


@frozen
class Location:
    kind: Droppable
    store: StoreSpec

    def __str__(self) -> str:
        return f"the {self.kind.replace('_', ' ')} in {self.store.uri}"


def source_store(env: Environment) -> StoreSpec:
    base = env.scenario.object_store.uri
    if base is None:
        return StoreSpec(str(env.attempt.data.resolve() / "source"))
    return _under(env, base, "source")


def sort_workspace(env: Environment) -> StoreSpec | None:
    """The base of the tables' workspaces, whether or not Global Sort is on."""
    scenario = env.scenario
    base = scenario.prepare.global_sort_uri or scenario.object_store.uri
    return _under(env, base, "sort") if base else None


def backup_store(env: Environment) -> StoreSpec | None:
    base = env.scenario.baseline.storage_uri or env.scenario.object_store.uri
    return _under(env, base, "backup") if base else None


def file_copy_folder(attempt: Attempt) -> Path:
    return attempt.data / "baseline"


def store_at(settings: StoreSettings, uri: str) -> StoreSpec:
    return StoreSpec(uri, settings.endpoint, settings.region, addressing=settings.addressing)


def _under(env: Environment, base: str, folder: str) -> StoreSpec:
    return store_at(env.scenario.object_store, base).child(_own_folder(env), folder)


def _own_folder(env: Environment) -> str:
    return f"tipoc-{env.attempt.id}"


def locations(env: Environment) -> list[Location]:
    stores: dict[Droppable, StoreSpec | None] = {
        "source": source_store(env),
        "sort_workspace": sort_workspace(env),
        "baseline": backup_store(env),
    }
    return [Location(kind, store) for kind, store in stores.items() if store]


def preflight_stores(env: Environment) -> list[str]:
    """Write, read, list and delete in each S3 location, and return the problems."""
    for location in locations(env):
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


def record_locations(env: Environment) -> None:
    """Call this before writing to any: by cleanup, the scenario may name other places."""
    used = [
        _UsedLocation(each.kind, each.store.uri)
        for each in _ever_used(env)
        if each.store.is_s3  # A local folder moves with its attempt root.
    ]
    write_parts(_record(env), Owner(env.attempt.id), _UsedLocations(used))


def _record(env: Environment) -> Path:
    return env.attempt.checkpoints / "locations.json"


def _ever_used(env: Environment) -> list[Location]:
    path, settings = _record(env), env.scenario.object_store
    earlier = [
        Location(each.kind, store_at(settings, each.uri))
        for each in (read_part(path, _UsedLocations).locations if path.exists() else [])
        if f"/{_own_folder(env)}/" in each.uri
    ]
    return list(dict.fromkeys([*locations(env), *earlier]))


@frozen
class Removals:
    remove: list[Location]
    kept: list[str]  # A sentence for each location that the policy names but that must stay.


def plan_removals(env: Environment) -> Removals:
    """What `cleanup.drop` comes to in the stores."""
    if env.attempt.attached_to:  # It has stored nothing.
        return Removals([], [])
    drop = env.scenario.cleanup.drop
    named = [location for location in _ever_used(env) if location.kind in drop]
    load = env.attempt.load()
    reloads = baseline_kind(env.scenario) != "br" or (load and load.baseline.kind != "br")
    if "baseline" in [*drop, *env.attempt.dropped()] or not reloads:
        return Removals(named, [])
    return Removals(
        [location for location in named if location.kind != "source"],
        [
            f"Keeping {location}: a restore may reload it. Drop baseline to remove it."
            for location in named
            if location.kind == "source"
        ],
    )


def br_plan(env: Environment) -> BaselinePlan:
    """It needs no server."""
    settings, storage = env.scenario.baseline, backup_store(env)
    uri = storage.uri if storage else None
    return BaselinePlan("br", settings.tiup_component, settings.pd, uri, with_statistics=True)
