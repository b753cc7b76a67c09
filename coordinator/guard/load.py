"""The prepared world is the one that its size and seed name, and the server held all of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec
from attrs import asdict

from coordinator.audit.load import LOAD_CHECK_NAMES
from coordinator.guard.checks import Document, require, require_passed, require_same, within_memory
from coordinator.guard.root import Root, is_present_build
from shared.digest import ALGORITHM, Digest
from shared.units import format_size
from shared.world.catalog import HASH_FIELD_BYTES, HASHED_LAYOUT, TABLES
from shared.world.scale import World, plan_world
from shared.world.sizing import exact_rows

MOST_OVERSHOOT = 1.05


def world(root: Root) -> str:
    manifest, prepared = root.manifest, root.prepared
    stated, size = manifest["world"], manifest["size"]
    for key in ("size", "seed"):
        for place in ("world", "scenario", "bound"):
            require_same(f"{place}.{key}", manifest[place][key], manifest[key], "the manifest")
    for key in ("world", "layout_version"):
        require(prepared[key] == manifest[key], f"prepare.json and the manifest differ in {key}.")
    planned = asdict(plan_world(size, manifest["seed"]))
    if not is_present_build(manifest):
        del planned["trade_days"]  # It follows a model of row sizes, which a release may refine.
    for key, value in planned.items():
        require_same(f"world.{key}", stated[key], value, "its size and seed")
    made = msgspec.convert(stated, World)
    for key in ("customers", "accounts", "securities", "loaded_trades"):
        require_same(f"world.{key}", stated[key], getattr(made, key), "its size and seed")
    rows = {"customer": made.customers, "trade": made.loaded_trades}
    for table, count in (exact_rows(made) if is_present_build(prepared) else rows).items():
        found = prepared["tables"][table]["rows"]
        require_same(f"The row count of {table}", found, count, "the world's size")
    csv = csv_bytes(prepared)
    require(
        size <= csv <= size * MOST_OVERSHOOT,
        f"The size is given as {format_size(size)}, but the tables come to {format_size(csv)}.",
    )
    return (
        f"Size {format_size(size)} and seed {made.seed} give {made.customers:,} customers and "
        f"{made.trade_days:.4g} trade days, and the tables come to {format_size(csv)} of CSV."
    )


def csv_bytes(prepared: Document) -> int:
    """Without layout 2's row hashes, which are no part of a world's size."""
    extra = HASH_FIELD_BYTES if prepared["layout_version"] == HASHED_LAYOUT else 0
    return sum(table["bytes"] - extra * table["rows"] for table in prepared["tables"].values())


def require_all_tables(what: str, found: Document) -> None:
    missing, unknown = sorted(TABLES.keys() - found.keys()), sorted(found.keys() - TABLES.keys())
    require(not missing, f"{what} lacks table {', '.join(missing)}.")
    require(not unknown, f"{what} has the unknown table {', '.join(unknown)}.")


def tables(root: Root) -> str:
    prepared = root.prepared
    require_all_tables("The plan", root.manifest["plan"]["tables"])
    require_all_tables("prepare.json", prepared["tables"])
    require_same("The digest's algorithm", prepared["digests"]["algorithm"], ALGORITHM, "tipoc")
    for name, table in prepared["tables"].items():
        digest = Digest(table["rows"], table["digest_total"]).hex
        require_same(f"The digest of {name}", table["digest"], digest, "its rows and total")
        require(table["import"]["state"] == "imported", f"Table {name} is not imported.")
        imported = table["import"]["rows"]
        require_same(f"The row count of {name}", table["rows"], imported, "its import")
        require_held(name, table, table["target"], "after import")
    empty = sorted(name for name, table in prepared["tables"].items() if not table["rows"])
    require_same("empty_tables", sorted(prepared["empty_tables"]), empty, "the row counts")
    rows = sum(table["rows"] for table in prepared["tables"].values())
    return f"The server's digests of all {len(TABLES)} tables ({rows:,} rows) are the generator's."


def require_held(name: str, generated: Document, held: Document, boundary: str) -> None:
    require(
        (held["rows"], held["digest"]) == (generated["rows"], generated["digest"]),
        f"Table {name} was not the generator's {boundary}.",
    )


def stored_objects(root: Root) -> Iterator[Document]:
    lines = root.lines(root.prepared["source"]["objects_file"])
    return (entry for number, entry in lines if number > 1)


def objects(root: Root) -> str:
    with within_memory(root.prepared["source"]["objects_file"]):
        return _objects(root)


def _objects(root: Root) -> str:
    prepared, side_file = root.prepared, "the object receipts"
    source, keys = prepared["source"], set()
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    listed = {
        each["uri"]: each
        for table in prepared["tables"].values()
        for each in table["objects"] or ()
    }
    for each in stored_objects(root):
        key, parts = each["key"], each["parts"]
        require(key not in keys, f"Object {key} has two receipts.")
        keys.add(key)
        table = key.partition("/")[0]
        totals[table].update(object_count=1, bytes=each["bytes"], rows=each["rows"])
        inside = each["uri"] == f"{source['uri'].rstrip('/')}/{key}"
        require(inside, f"Object {key} is not in {source['uri']}.")
        shown = listed.pop(each["uri"], each)
        same = all(shown[field] == each[field] for field in ("bytes", "sha256"))
        require(same, f"prepare.json and {side_file} differ on {key}.")
        if parts:
            whole = sum(part["bytes"] for part in parts), parts[-1]["rolling_sha256"]
            require(whole == (each["bytes"], each["sha256"]), f"The parts of {key} do not add up.")
    require(not listed, f"Object {next(iter(listed), '')} has no receipt.")
    for name, table in prepared["tables"].items():
        for field in ("object_count", "bytes", "rows"):
            require_same(f"tables.{name}.{field}", table[field], totals[name][field], side_file)
    size = sum(total["bytes"] for total in totals.values())
    require_same("source.bytes", source["bytes"], size, side_file)
    require_same("source.object_count", source["object_count"], len(keys), side_file)
    require(source["verified"], "The objects were not read back before the import.")
    return (
        f"{len(keys):,} objects of {format_size(size)} add up to their tables, and were read back."
    )


def finishing(root: Root) -> str:
    prepared = root.prepared
    late = sorted(index.name for table in TABLES.values() for index in table.late_indexes)
    added = sorted(index["name"] for index in prepared["indexes"])
    require_same("The list of late indexes", added, late, "the catalog")
    require_statistics(prepared)
    names = LOAD_CHECK_NAMES if is_present_build(prepared) else ()
    require_passed("load audit check", prepared["audit"], names)
    return (
        f"{len(late)} late indexes were added, the statistics are valid, and "
        f"{len(prepared['audit'])} audit checks passed."
    )


def require_statistics(prepared: Document) -> None:
    statistics = prepared["statistics"]
    require(statistics["validated"], "The statistics were not validated.")
    require_all_tables("The validation of statistics", statistics["tables"])
    for name, table in statistics["tables"].items():
        require(table["valid"], f"The statistics of {name} are not valid.")
        if prepared["server"]["kind"] == "tidb":  # InnoDB only estimates.
            rows, believed = prepared["tables"][name]["rows"], table["row_count"] or 0
            require_same(f"The row count of {name}", rows, believed, "TiDB's statistics")
