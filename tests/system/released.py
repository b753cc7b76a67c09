"""Each released tipoc, and the shape of the JSON that a tipoc writes."""

import re
import subprocess
from collections import defaultdict

from tests.support.servers import ROOT

RELEASES = {
    "0.1.0": "6cb3da09ea2dd335a10984433c8ad5b219cb6c4b",
    "0.2.0": "bb7167111430ea296979d1b391e0e58cc9a7a584",
}

_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
# Any one transaction type may have no latency in a short window, so their fields are pooled.
_BY_TRANSACTION_TYPE = ("/transactions", "/measured")
# What these hold, if anything, differs from one run to the next.
_CONTENT_VARIES = (
    "/warnings",
    "/driver/reasons",
    "/outcomes/problems",
    "/history/paths",
    "/dropped_messages",
    "/topology/variables",
    "0004/receipt.json/files",  # A killed run's. Its files were still growing.
)
# In and under these, a busy machine decides which values are null and which lists are empty.
_FILLED_AT_TIMES = re.compile(
    r"/(server_statement_count(_reason)?|cancelled_buys|ended_late|diagnosis|stalls|round_trip_ms"
    r"|server_activity|statements\[\]|leases/events|runs\[\]/findings"
    r"|snapshot/(events|findings|window/(servers|seconds|workers)))(?!\w)"
)


def unpack_release(folder, version="0.1.0"):
    """From this repository's history. It runs on the packages of the present environment."""
    command = ["git", "archive", RELEASES[version], "coordinator", "shared", "worker"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This needs a clone with its history: {archive.stderr}"
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def shape_of(document):
    """Each path, with the types of its values other than null."""
    shape = defaultdict(set)

    def visit(path, value):
        shape[path] |= set() if value is None else {_TYPES[type(value)]}
        if path.endswith(_CONTENT_VARIES):
            return
        for key, inner in value.items() if isinstance(value, dict) else ():
            if path.endswith(_BY_TRANSACTION_TYPE):
                shape[f"{path}/{key}"].add(_TYPES[type(inner)])
                key = "*"
            visit(f"{path}/{key}", inner)
        for inner in value if isinstance(value, list) else ():
            event = inner.get("event", "") if isinstance(inner, dict) else ""
            visit(f"{path}[{event}]", inner)

    visit("", document)
    return dict(shape)


def broken_paths(before, after):
    """Those of one document that another has lost, or holds with another type."""
    old, new = shape_of(before), shape_of(after)

    def is_kept(path):
        if not _FILLED_AT_TIMES.search(path):
            return old[path] == new.get(path)
        if path in new:
            return len(old[path] | new[path]) <= 1
        # A list may lack an item, but an object that is there must have all of its fields.
        return path.endswith("]") or "object" not in new.get(path.rpartition("/")[0], ())

    return {path: (old[path], new.get(path)) for path in old if not is_kept(path)}
