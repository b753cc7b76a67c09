"""The prepared world is the one that its size and seed name, and the server held all of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from attrs import evolve, frozen

from coordinator.audit.catalog import LOAD_CHECK_NAMES
from coordinator.audit.sample import coverage_of, trades_covered
from coordinator.evidence.codec import decode
from coordinator.evidence.load import AuditCoverage, FileCopy, HeldTable, Load, LoadedTable
from coordinator.evidence.receipt import MANIFEST, PREPARE
from coordinator.evidence.values import WorldSummary
from coordinator.guard.checks import (
    require,
    require_passed,
    require_same,
    require_same_fields,
    within_memory,
)
from coordinator.guard.reading.root import NO_LOAD, Root
from shared.base.phrases import format_size
from shared.db.digest import ALGORITHM, Digest
from shared.object_store.model import ObjectReceipt
from shared.world.catalog import HASH_FIELD_BYTES, HASHED_LAYOUT, TABLES
from shared.world.scale import World
from shared.world.sizing import exact_rows, plan_world

MOST_OVERSHOOT = 1.05
_PROOFS: dict[object, str] = {
    "load_passed": "Their mark said that their load had passed.",
    "full_audit": "They passed a full audit.",
}


def _planned_world(root: Root) -> World:
    manifest = root.manifest
    stated, size, seed = manifest.world, manifest.size, manifest.seed
    for place, found in (
        ("world", (stated.size, stated.seed)),
        ("scenario", (manifest.scenario.size, manifest.scenario.seed)),
        ("bound", (manifest.bound["size"], manifest.bound["seed"])),
    ):
        require_same(f"{place}.size", found[0], size, "the manifest")
        require_same(f"{place}.seed", found[1], seed, "the manifest")
    made = plan_world(size, seed)
    if not root.is_of_this_build(MANIFEST):
        # It follows a model of row sizes, which a release may refine.
        made = evolve(made, trade_days=stated.trade_days)
    require_same_fields("world", stated, WorldSummary.of(made), "its size and seed")
    return made


def attached_world(root: Root) -> str:
    """In an attached attempt, which has no load, the size and seed give this world."""
    made = _planned_world(root)
    attached = root.manifest.attached
    proof = _PROOFS.get(attached and attached.proof, "Nothing shows that their load passed.")
    return (
        f"{NO_LOAD} By init's check, they held size {format_size(made.size)} and seed "
        f"{made.seed}. {proof}"
    )


def world(root: Root) -> str:
    """The size and seed give these row counts, and the CSV is at most 5% over the size."""
    manifest, prepared, made = root.manifest, root.prepared, _planned_world(root)
    stated, size = manifest.world, manifest.size
    require(prepared.world == stated, "prepare.json and the manifest differ in world.")
    same_layout = prepared.layout_version == manifest.layout_version
    require(same_layout, "prepare.json and the manifest differ in layout_version.")
    rows = {"customer": made.customers, "trade": made.loaded_trades}
    for table, count in (exact_rows(made) if root.is_of_this_build(PREPARE) else rows).items():
        require_same(
            f"The row count of {table}", prepared.tables[table].rows, count, "the world's size"
        )
    csv = csv_bytes(prepared)
    require(
        size <= csv <= size * MOST_OVERSHOOT,
        f"The size is given as {format_size(size)}, but the tables come to {format_size(csv)}.",
    )
    return (
        f"Size {format_size(size)} and seed {made.seed} give {made.customers:,} customers and "
        f"{made.trade_days:.4g} trade days, and the tables come to {format_size(csv)} of CSV."
    )


def csv_bytes(prepared: Load) -> int:
    """Without layout 2's row hashes, which are no part of a world's size."""
    extra = HASH_FIELD_BYTES if prepared.layout_version == HASHED_LAYOUT else 0
    return sum(table.bytes - extra * table.rows for table in prepared.tables.values())


def require_all_tables(what: str, found: Mapping[str, object]) -> None:
    missing, unknown = sorted(TABLES.keys() - found.keys()), sorted(found.keys() - TABLES.keys())
    require(not missing, f"{what} lacks table {', '.join(missing)}.")
    require(not unknown, f"{what} has the unknown table {', '.join(unknown)}.")


def tables(root: Root) -> str:
    """All tables are there, with the generator's row counts and digests."""
    prepared = root.prepared
    require_all_tables("The plan", root.manifest.plan.tables)
    require_all_tables("prepare.json", prepared.tables)
    require_same("The digest's algorithm", prepared.digests.algorithm, ALGORITHM, "tipoc")
    for name, table in prepared.tables.items():
        digest = Digest(table.rows, table.digest_total).hex
        require_same(f"The digest of {name}", table.digest, digest, "its rows and total")
        require(table.imported.state == "imported", f"Table {name} is not imported.")
        imported = table.imported.rows
        require_same(f"The row count of {name}", table.rows, imported, "its import")
        require_held(name, table, table.target, "after import")
    sizes = [table.stored_bytes for table in prepared.tables.values()]
    total = None if None in sizes else sum(filter(None, sizes))
    require_same("stored_bytes", prepared.stored_bytes, total, "its tables")
    empty = sorted(name for name, table in prepared.tables.items() if not table.rows)
    require_same("empty_tables", sorted(prepared.empty_tables), empty, "the row counts")
    return (
        f"The server's digests of all {len(TABLES)} tables ({prepared.rows:,} rows) "
        "are the generator's."
    )


def require_held(name: str, generated: LoadedTable, held: HeldTable, boundary: str) -> None:
    require(
        (held.rows, held.digest) == (generated.rows, generated.digest),
        f"Table {name} was not the generator's {boundary}.",
    )


def require_sealed_files(prepared: Load, restored: Mapping[str, str] | None) -> None:
    sealed = prepared.baseline.files if isinstance(prepared.baseline, FileCopy) else {}
    held = {PurePosixPath(name).stem for name in sealed}
    require(
        prepared.server.private and held >= TABLES.keys(),
        "The world is called restored from files, and prepare.json seals none of all the tables.",
    )
    require(restored == sealed, "The restored files' hashes are not those in prepare.json.")


def stored_objects(root: Root) -> Iterator[ObjectReceipt]:
    lines = root.lines(root.prepared.source.objects_file)
    return (decode(entry, ObjectReceipt) for number, entry in lines if number > 1)


def objects(root: Root) -> str:
    """Parts add up to objects, objects to tables, and tables to the source."""
    with within_memory(root.prepared.source.objects_file):
        return _objects(root)


def _objects(root: Root) -> str:
    prepared, side_file = root.prepared, "the object receipts"
    source, keys = prepared.source, set()
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    listed = {each.uri: each for table in prepared.tables.values() for each in table.objects or ()}
    for each in stored_objects(root):
        key, parts = each.key, each.parts
        require(key not in keys, f"Object {key} has two receipts.")
        keys.add(key)
        table = key.partition("/")[0]
        totals[table].update(object_count=1, bytes=each.bytes, rows=each.rows)
        inside = each.uri == f"{source.uri.rstrip('/')}/{key}"
        require(inside, f"Object {key} is not in {source.uri}.")
        shown = listed.pop(each.uri, None) or each
        same = (shown.bytes, shown.sha256) == (each.bytes, each.sha256)
        require(same, f"prepare.json and {side_file} differ on {key}.")
        if parts:
            whole = sum(part.bytes for part in parts), parts[-1].rolling_sha256
            require(whole == (each.bytes, each.sha256), f"The parts of {key} do not add up.")
    require(not listed, f"Object {next(iter(listed), '')} has no receipt.")
    for name, loaded in prepared.tables.items():
        stated = {"object_count": loaded.object_count, "bytes": loaded.bytes, "rows": loaded.rows}
        for field, count in stated.items():
            require_same(f"tables.{name}.{field}", count, totals[name][field], side_file)
    size = sum(total["bytes"] for total in totals.values())
    require_same("source.bytes", source.bytes, size, side_file)
    require_same("source.object_count", source.object_count, len(keys), side_file)
    require(source.verified, "The objects were not read back before the import.")
    return (
        f"{len(keys):,} objects of {format_size(size)} add up to their tables, and were read back."
    )


def finishing(root: Root) -> str:
    """The late indexes are there, the statistics are valid, and the audit passed as stated."""
    prepared = root.prepared
    late = sorted(index.name for table in TABLES.values() for index in table.late_indexes)
    added = sorted(index.name for index in prepared.indexes)
    require_same("The list of late indexes", added, late, "the catalog")
    require_statistics(prepared)
    names = LOAD_CHECK_NAMES if root.is_of_this_build(PREPARE) else ()
    require_passed("load audit check", prepared.audit, names)
    coverage = audit_coverage(root)
    covered = f"a sample with {coverage.trades:,} trades" if coverage.sampled else "every row"
    return (
        f"{len(late)} late indexes were added, the statistics are valid, and "
        f"{len(prepared.audit)} audit checks passed on {covered}."
    )


@frozen
class _StatedCoverage:
    """Only an earlier release's prepare.json is read as a full audit where it is silent."""

    audit_coverage: AuditCoverage


def audit_coverage(root: Root) -> AuditCoverage:
    """As prepare.json states it, once that has been worked out again."""
    prepared, made = root.prepared, _planned_world(root)
    stated = prepared.audit_coverage
    if root.is_of_this_build(PREPARE):
        rows = {name: table.rows for name, table in prepared.tables.items()}
        written = root.part(PREPARE, _StatedCoverage).audit_coverage
        require(
            written == coverage_of(stated.scope, made, rows),
            f"audit_coverage is not what a {stated.scope} audit covers of this world.",
        )
    require(stated.scope == "sample" or not stated.sampled, "An audit called full has a sample.")
    trades = trades_covered(made, stated.sampled)
    require_same("audit_coverage.trades", stated.trades, trades, "its ranges")
    return stated


def require_statistics(prepared: Load) -> None:
    statistics = prepared.statistics
    require(statistics.validated, "The statistics were not validated.")
    require_all_tables("The validation of statistics", statistics.tables)
    for name, table in statistics.tables.items():
        require(table.valid, f"The statistics of {name} are not valid.")
        if prepared.server.kind.facts.counts_rows_exactly:
            rows, believed = prepared.tables[name].rows, table.row_count or 0
            require_same(f"The row count of {name}", rows, believed, "TiDB's statistics")
