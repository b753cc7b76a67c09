"""What an export cuts from init's manifest: local paths, and the scenario of a run left out."""

from operator import attrgetter
from pathlib import Path
from typing import Any

from coordinator.evidence.files import read_json, write_json
from coordinator.evidence.receipt import MANIFEST
from coordinator.evidence.run import RunManifest
from coordinator.guard.reading.root import Root
from coordinator.scenario.model import Scenario
from shared.object_store.model import S3_SCHEME

_OF_THE_LOAD = ("name", "size", "seed", "object_store", "prepare", "schema", "baseline")
# What sets one experiment apart from another, in the user's own words.
_TELLING = ("label", "note", "target", "compare", "sweep", "pressure.events", "pressure.queries")
_OF_A_MODE = ("compare", "sweep")  # Their keys are stored even where the mode leaves them unused.


def tells_of_other_runs(root: Root) -> bool:
    """Whether the manifest has any of those that none of the root's runs has."""
    manifest, plans = root.manifest, filter(root.has, (f"{x}/{MANIFEST}" for x in root.runs))
    shown = [Scenario("", 0), *(root.part(name, RunManifest).scenario for name in plans)]
    # Where no run is left out, a pressure that none had is nobody's experiment.
    leaves_out = root.other_runs or root.runs != Root(root.folder).runs
    telling = [*_TELLING, *(["pressure"] if leaves_out else [])]
    if any(of(manifest.scenario) not in map(of, shown) for of in map(attrgetter, telling)):
        return True
    given = {**(manifest.written or {}), **manifest.overrides, **(manifest.private_overrides or {})}
    unused = {key.partition(".")[0] for key in given} - {manifest.scenario.pressure.mode}
    return not unused.isdisjoint(_OF_A_MODE)


def cut_manifest(path: Path) -> None:
    """Leaves only the settings of the load."""
    stored: dict[str, Any] = dict(read_json(path))
    scenario = {name: x for name, x in stored["scenario"].items() if name in _OF_THE_LOAD}
    scenario["target"] = {"url": stored["scenario"]["target"]["url"]}
    for origin in ("written", "overrides", "private_overrides"):
        if given := stored.get(origin):
            stored[origin] = {k: x for k, x in given.items() if k.partition(".")[0] in _OF_THE_LOAD}
    # init's warnings may quote any key.
    stored |= {name: [] for name in ("findings", "warnings", "formal_obstacles") if name in stored}
    write_json(path, stored | {"scenario": scenario})


def cut_paths(path: Path) -> None:
    """Only stages go by the scenario's file and the folders that init set aside."""
    stored: dict[str, Any] = dict(read_json(path))
    places = stored["plan"]["locations"]
    remote = {kind: x for kind, x in places.items() if x.startswith(S3_SCHEME)}
    if stored["scenario_file"] or remote != places:
        plan = stored["plan"] | {"locations": remote}
        write_json(path, stored | {"scenario_file": "", "plan": plan})
