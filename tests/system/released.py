"""Each released tipoc, and the shape of the JSON that a tipoc writes."""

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
_NULL_AT_TIMES = (
    "/server_statement_count",
    "/server_statement_count_reason",
    "/cancelled_buys/first_ms",
    "/ended_late/max_ms",
    "/longest_statement",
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
        if path not in new:
            return False
        if path.endswith(_NULL_AT_TIMES):
            return len(old[path] | new[path]) <= 1
        return old[path] == new[path]

    return {path: (old[path], new.get(path)) for path in old if not is_kept(path)}
