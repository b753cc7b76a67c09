"""Where an attempt keeps its source, sort workspace and backup, and how they are removed.

Each is a folder of its own that is derived from the attempt's id, never from what a store lists.
"""

import uuid
from pathlib import Path

from attrs import frozen

from coordinator.evidence.files import read_json, write_json
from coordinator.load.checkpoints import checkpoint_folder
from coordinator.stages.stage import Context
from coordinator.targets.importer import IMPORT_INTO, LOAD_DATA
from shared.database import ServerKind
from shared.object_store import StoreError, StoreSpec, open_store
from shared.scenario.derived import baseline_kind
from shared.scenario.model import Droppable, Scenario

_PROBE = b"tipoc checks that it can write, read and delete here.\n"


@frozen
class Location:
    kind: Droppable
    store: StoreSpec

    def __str__(self) -> str:
        return f"the {self.kind.replace('_', ' ')} in {self.store.uri}"


def import_executor(scenario: Scenario, kind: ServerKind) -> str:
    default = IMPORT_INTO if kind is ServerKind.TIDB else LOAD_DATA
    return scenario.prepare.import_executor or default


def source_store(context: Context) -> StoreSpec:
    base = context.scenario.object_store.uri
    if base is None:
        return StoreSpec(str(context.attempt.data.resolve() / "source"))
    return _under(context, base, "source")


def sort_workspace(context: Context) -> StoreSpec | None:
    """The base of the tables' workspaces, whether or not Global Sort is on."""
    scenario = context.scenario
    base = scenario.prepare.global_sort_uri or scenario.object_store.uri
    return _under(context, base, "sort") if base else None


def backup_store(context: Context) -> StoreSpec | None:
    base = context.scenario.baseline.storage_uri or context.scenario.object_store.uri
    return _under(context, base, "backup") if base else None


def _under(context: Context, base: str, folder: str) -> StoreSpec:
    settings = context.scenario.object_store
    spec = StoreSpec(base, settings.endpoint, settings.region)
    return spec.child(_own_folder(context), folder)


def _own_folder(context: Context) -> str:
    return f"tipoc-{context.attempt.id}"


def locations(context: Context) -> list[Location]:
    stores: dict[Droppable, StoreSpec | None] = {
        "source": source_store(context),
        "sort_workspace": sort_workspace(context),
        "baseline": backup_store(context),
    }
    return [Location(kind, store) for kind, store in stores.items() if store]


def preflight_stores(context: Context) -> list[str]:
    """Write, read, list and delete in each S3 location, and return the problems."""
    for location in locations(context):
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


def record_locations(context: Context) -> None:
    """Call this before writing to any: by cleanup, the scenario may name other places."""
    used = [
        {"kind": each.kind, "uri": each.store.uri}
        for each in _ever_used(context)
        if each.store.is_s3  # A local folder moves with its attempt root.
    ]
    write_json(_record(context), {"attempt_id": context.attempt.id, "locations": used})


def _record(context: Context) -> Path:
    return checkpoint_folder(context.attempt) / "locations.json"


def _ever_used(context: Context) -> list[Location]:
    path, settings = _record(context), context.scenario.object_store
    earlier = [
        Location(each["kind"], StoreSpec(each["uri"], settings.endpoint, settings.region))
        for each in (read_json(path)["locations"] if path.exists() else [])
        if f"/{_own_folder(context)}/" in each["uri"]
    ]
    return list(dict.fromkeys([*locations(context), *earlier]))


@frozen
class Removals:
    remove: list[Location]
    kept: list[str]  # A sentence for each location that the policy names but that must stay.


def plan_removals(context: Context) -> Removals:
    """What `cleanup.drop` comes to in the stores."""
    drop = context.scenario.cleanup.drop
    named = [location for location in _ever_used(context) if location.kind in drop]
    taken = (context.attempt.receipt("prepare") or {}).get("baseline", {})
    reloads = "reload" in (baseline_kind(context.scenario), taken.get("kind"))
    if "baseline" in [*drop, *context.attempt.dropped()] or not reloads:
        return Removals(named, [])
    return Removals(
        [location for location in named if location.kind != "source"],
        [
            f"Keeping {location}: a reload baseline is the source. Drop baseline to remove it."
            for location in named
            if location.kind == "source"
        ],
    )
