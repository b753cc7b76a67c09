"""The generated source, table by table, and its place in the evidence."""

from collections.abc import Iterable, Iterator

import msgspec
import orjson
from attrs import Factory, asdict, define

from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import read_part
from coordinator.evidence.files import FORMAT_VERSION, sha256_of, write_lines
from coordinator.evidence.load import GeneratedTable, ListedObject, Load
from coordinator.evidence.receipt import PREPARE, Receipt
from coordinator.scenario.model import IMPORT_INTO, Scenario
from coordinator.targets.loading import TableSource
from coordinator.targets.locations import sort_workspace, source_store
from coordinator.targets.resource_estimate import load_sessions
from coordinator.targets.target import Target
from shared.base.errors import Refusal
from shared.base.host import usable_cores
from shared.db.digest import Digest
from shared.object_store import ObjectReceipt, StoreSpec
from shared.protocol.generation import SourceObject, UnitResult
from shared.world.catalog import TABLES, csv_columns

OBJECTS_FILE = "prepare/objects.jsonl"
MOST_OBJECTS_LISTED = 1000  # For one table, in the receipt itself.


@define
class Content:
    """What the generator made for one table."""

    digest: Digest = Factory(Digest)
    objects: list[SourceObject] = Factory(list)

    @property
    def rows(self) -> int:
        return self.digest.count

    @property
    def bytes(self) -> int:
        return sum(each.bytes for each in self.objects)


Source = dict[str, Content]


def empty_source() -> Source:
    return {table: Content() for table in TABLES}


def add_unit(source: Source, unit: UnitResult) -> None:
    for table, made in unit.tables.items():
        source[table].digest += made.digest
        source[table].objects += [
            SourceObject(each.key, each.bytes, each.sha256, each.rows) for each in made.objects
        ]


def objects_of(source: Source) -> list[SourceObject]:
    return [each for content in source.values() for each in content.objects]


def table_evidence(content: Content, store: StoreSpec) -> GeneratedTable:
    listed = None
    if len(content.objects) <= MOST_OBJECTS_LISTED:
        listed = [ListedObject(store.uri_of(x.key), x.bytes, x.sha256) for x in content.objects]
    return GeneratedTable(
        rows=content.rows,
        bytes=content.bytes,
        digest=content.digest.hex,
        digest_total=content.digest.total_hex,
        object_count=len(content.objects),
        objects=listed,
    )


def write_objects_file(attempt: Attempt, receipts: Iterable[ObjectReceipt]) -> None:
    def lines() -> Iterator[str]:
        header = {"format_version": FORMAT_VERSION, "attempt_id": attempt.id}
        yield orjson.dumps(header).decode()
        for receipt in receipts:
            yield orjson.dumps(asdict(receipt)).decode()

    write_lines(attempt.root / OBJECTS_FILE, lines())


def read_source(attempt: Attempt, prepared: Load) -> Source:
    """The source that a passed prepare's receipt stands for."""
    path = attempt.root / OBJECTS_FILE
    sealed = read_part(attempt.root / PREPARE, Receipt).files
    if not path.is_file() or sha256_of(path) != sealed.get(OBJECTS_FILE):
        raise Refusal(f"{path} is not the file that prepare wrote. Put back a good copy.")
    source = {
        table: Content(Digest(entry.rows, entry.digest_total))
        for table, entry in prepared.tables.items()
    }
    with path.open("rb") as file:
        file.readline()
        for line in file:
            stored = msgspec.json.decode(line, type=SourceObject)
            source[stored.table].objects.append(stored)
    for content in source.values():
        content.objects.sort(key=lambda each: each.key)
    return source


def sql_threads(scenario: Scenario, target: Target) -> int:
    """The private server has this machine's cores, and more sessions only get in its way."""
    sessions = load_sessions(scenario)
    return min(sessions, usable_cores() + 1) if target.private else sessions


def uses_global_sort(scenario: Scenario, target: Target) -> bool:
    return scenario.prepare.global_sort and target.engine.import_executor(scenario) == IMPORT_INTO


def table_source(
    scenario: Scenario, attempt: Attempt, target: Target, table: str, content: Content
) -> TableSource:
    workspace = sort_workspace(scenario, attempt) if uses_global_sort(scenario, target) else None
    return TableSource(
        table,
        tuple(csv_columns(TABLES[table], attempt.layout)),
        source_store(scenario, attempt),
        tuple(content.objects),
        workspace.child(table) if workspace else None,
    )
