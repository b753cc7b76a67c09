"""Holds a document to one definition of the evidence's JSON Schema."""

from functools import cache

import orjson
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from coordinator.evidence.schema import SCHEMA_PATH


@cache
def _validator(definition):
    definitions = orjson.loads(SCHEMA_PATH.read_bytes())["$defs"]
    return Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{definition}"})


def schema_problem(document, definition):
    error = best_match(_validator(definition).iter_errors(document))
    if error is None:
        return None
    message = error.message  # It begins with the value, however long.
    message = message if len(message) < 160 else f"{message[:60]} ... {message[-90:]}"
    return f"at {error.json_path.removeprefix('$.')}, {message}" if error.path else message
