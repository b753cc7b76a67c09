"""Generates the evidence's JSON Schema from its types. Run it as a module after changing one."""

from pathlib import Path
from typing import Any, get_args

import msgspec
import orjson

from coordinator.evidence.bundle import Bundle, JointJudgement
from coordinator.evidence.events import AnyEvent
from coordinator.evidence.experiments import ServerComparison, SkippedTrial, Trial
from coordinator.evidence.files import FORMAT_VERSION
from coordinator.evidence.load import Load
from coordinator.evidence.manifest import Manifest
from coordinator.evidence.receipt import Cleanup, Ending, Export, Judgement, Owner, Receipt
from coordinator.evidence.run import (
    RESULTS,
    Readings,
    RulesUsed,
    RunManifest,
    RunStart,
    UnfinishedWindow,
)
from coordinator.evidence.side_files import Plan, StoredHistogram
from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.evidence.stage_names import StageName
from coordinator.evidence.upgrade import ADDED
from coordinator.evidence.window import WindowResult
from coordinator.evidence.world_state import WorldState
from shared.object_store.model import ObjectReceipt

SCHEMA_PATH = Path(__file__).with_name("evidence.schema.json")

Schema = dict[str, Any]

TYPES = (
    *(Receipt, Owner, Manifest, Load, Cleanup),
    *(RunManifest, RulesUsed, RunStart, SkippedTrial, UnfinishedWindow),
    *(kind for kind, _ in RESULTS.values()),
    *get_args(AnyEvent),
    *(ObjectReceipt, WorldState, Judgement, FleetSnapshot, Export, ServerComparison),
    *(Plan, StoredHistogram, Readings, Ending, Bundle, JointJudgement),
)


def _ref(kind: type) -> Schema:
    return {"$ref": f"#/$defs/{kind.__name__}"}


def _having(**values: object) -> Schema:
    properties = {name: {"const": value} for name, value in values.items()}
    return {"type": "object", "required": list(values), "properties": properties}


def _file(*parts: Schema) -> Schema:
    return {"allOf": [_having(format_version=FORMAT_VERSION), *parts]}


def _receipt(stage: StageName, body: type, *more: Schema) -> Schema:
    """Only a stage that passed is sure to have all its fields."""
    passed = {"if": _having(status="pass"), "then": _ref(body)}
    return _file(_ref(Receipt), _having(stage=stage), passed, *more)


def generate_schema() -> Schema:
    trial = {"anyOf": [_ref(WindowResult), _ref(SkippedTrial)]}
    words = {"type": "array", "items": {"type": "string"}}
    custom: dict[type, Schema] = {Trial: trial, object: {"description": "Any value."}}
    _, classes = msgspec.json.schema_components(
        TYPES, schema_hook=lambda kind: custom.get(kind, words)
    )
    for name, added in ADDED.items():  # What earlier releases stored fits too.
        classes[name]["required"] = [x for x in classes[name]["required"] if x not in added]
    results = (
        {"if": _having(status="pass", mode=mode), "then": _ref(kind)}
        for mode, (kind, _) in RESULTS.items()
    )
    files = {
        "manifest": _receipt("init", Manifest),
        "prepare": _receipt("prepare", Load),
        "cleanup": _receipt("cleanup", Cleanup),
        "run_manifest": _file(_ref(RunManifest)),
        "run_receipt": _receipt("run", RunStart, _ref(RulesUsed), _ref(UnfinishedWindow), *results),
        "guard": _file(_ref(Judgement)),
    }
    others = {
        "event": {"anyOf": [_ref(kind) for kind in get_args(AnyEvent)]},
        "object_line": {"anyOf": [_file(_ref(Owner)), _ref(ObjectReceipt)]},
        "world_state": _file(_ref(WorldState)),
        "export": _file(_ref(Export)),
        "bundle": _file(_ref(Bundle)),
        "joint_guard": _file(_ref(JointJudgement)),
        "readings": _file(_ref(Readings)),
        "ending": _file(_ref(Ending)),
        "plan_line": _ref(Plan),
        "histogram_line": _ref(StoredHistogram),
        "comparison": _file(_ref(ServerComparison)),
        "snapshot": _ref(FleetSnapshot),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"tipoc evidence, format_version {FORMAT_VERSION}",
        "description": "Any JSON file of the evidence. Every object may gain fields.",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in files],
        "$defs": files | others | classes,
    }


def schema_text() -> bytes:
    """A line for each definition, so that a change shows in a diff."""
    schema = generate_schema()
    lines = [orjson.dumps({name: each})[1:-1] for name, each in schema.pop("$defs").items()]
    return b'%s,\n"$defs":{\n%s\n}}\n' % (orjson.dumps(schema)[:-1], b",\n".join(lines))


if __name__ == "__main__":
    SCHEMA_PATH.write_bytes(schema_text())
