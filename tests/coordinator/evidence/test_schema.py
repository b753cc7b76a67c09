import json

import pytest
from jsonschema import Draft202012Validator

from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.files import read_json
from coordinator.evidence.manifest import Origin
from coordinator.evidence.schema import SCHEMA_PATH, schema_text
from tests.coordinator.guard.evidence import RECEIPT
from tests.support.receipts import KEPT
from tests.support.schema import schema_problem

SCHEMA = json.loads(SCHEMA_PATH.read_text())


def receipt():
    return json.loads((KEPT[-1] / RECEIPT).read_text())


def test_the_stored_schema_is_that_of_the_types():
    assert SCHEMA_PATH.read_bytes() == schema_text(), "run `make schema`"


def test_the_schema_is_sound_and_its_root_takes_any_receipt():
    Draft202012Validator.check_schema(SCHEMA)
    assert Draft202012Validator(SCHEMA).is_valid(receipt())
    assert not Draft202012Validator(SCHEMA).is_valid({"format_version": 1})


def test_fields_may_be_added():
    grown = receipt() | {"later": 1}
    grown["throughput"]["later"] = None
    assert schema_problem(grown, "run_receipt") is None


@pytest.mark.parametrize("field", ["status", "throughput", "window", "prepare_load", "leases"])
def test_a_passed_run_must_have_its_fields(field):
    lacking = {key: value for key, value in receipt().items() if key != field}
    assert schema_problem(lacking, "run_receipt") == f"'{field}' is a required property"


def test_a_lease_event_must_name_its_range():
    event = {"at_s": 1, "event": "lease_granted", "worker": "w1", "kind": "dm_step", "epoch": 1}
    assert schema_problem(event, "event")
    assert "is a required property" in schema_problem(event, "LeaseGranted")
    assert schema_problem(event | {"start": 0, "stop": 1}, "event") is None


@pytest.mark.parametrize("value", ["10M", 2, 0.5, True, ["a"], {"window": 1}])
def test_a_value_set_at_init_comes_back_as_it_was_and_fits_the_schema(value):
    origin = Origin("trial.toml", {"key": value}, {}, None)
    assert decode(document_of(origin), Origin) == origin
    manifest = read_json(KEPT[-1] / "manifest.json") | document_of(origin)
    assert schema_problem(manifest, "manifest") is None
