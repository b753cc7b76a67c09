"""prepare.json, and what a restore adds to a window."""

from collections.abc import Mapping
from typing import ClassVar

from attrs import Factory, frozen
from msgspec import UNSET, Struct, UnsetType

from coordinator.evidence.conditions import RecordedSchema
from coordinator.evidence.values import Amount, CheckResult, Count, Layout, Sha256, WorldSummary
from coordinator.scenario.model import LoadAudit
from shared.base.dialect import ServerKind

FILE_HASHES = "file_hashes"  # A method by which a table is checked, with no digest computed.


@frozen
class WorkerIdentity:
    id: str
    host: str
    pid: int


@frozen
class LoadServer:
    kind: ServerKind
    version: str
    private: bool


@frozen
class DigestMethod:
    algorithm: str
    meaning: str


@frozen
class ImportMethod:
    mode: str
    executor: str
    global_sort: bool
    threads: int


@frozen(kw_only=True)
class SourceSummary:
    kind: str
    format: str
    uri: str
    publication: str
    bytes: Count
    object_count: Count
    object_target_bytes: Count
    objects_file: str
    plan_digest: str
    units: Count
    resumed_units: Count
    builds: list[str]
    generation_seconds: Amount
    generation_cpu_seconds: Amount
    verified: bool = False
    objects_read_back: Count = 0


@frozen
class ListedObject:
    uri: str
    bytes: Count
    sha256: Sha256


class ImportDetail(Struct, omit_defaults=True, frozen=True):
    """The executor's own evidence, free of secrets."""

    skipped: str | None = None
    job_id: int | None = None
    status: str | None = None
    data_source: str | None = None
    sort_confirmed_by_server: bool | None = None  # By TiDB's own record of the job.
    create_time: str | None = None
    start_time: str | None = None
    end_time: str | None = None


@frozen
class ImportReceipt:
    """The server's word that a table's import has ended well."""

    executor: str
    rows: Count  # As the server counted them.
    adopted: bool = False  # An earlier prepare began this import, and it was not begun again.
    global_sort_uri: str | None = None  # As given to the server, without its query.
    detail: ImportDetail = Factory(ImportDetail)


@frozen(kw_only=True)
class TableImport(ImportReceipt):
    state: str


@frozen
class HeldTable:
    """What the server held at a boundary."""

    boundary: str
    methods: list[str]  # How it was checked. "file_hashes" repeats prepare's digest.
    key_ranges: Count
    rows: Count
    digest: Sha256


class GeneratedTable(Struct, frozen=True):
    rows: Count
    bytes: Count
    digest: Sha256
    digest_total: Sha256
    object_count: Count
    objects: list[ListedObject] | None  # None where there are too many to list.


class LoadedTable(GeneratedTable, frozen=True, rename={"imported": "import"}):
    resumed: bool
    plan_digest: str
    imported: TableImport
    target: HeldTable
    stored_bytes: Count | None = None  # On disk, with its indexes.


@frozen
class LateIndex:
    name: str
    columns: tuple[str, ...]
    table: str
    resumed: bool


@frozen(kw_only=True)
class StatisticsDetail:
    cardinality: dict[str, int | None] | UnsetType = UNSET  # InnoDB's, by index.
    healthy: int | UnsetType | None = UNSET  # TiDB's.
    histograms: list[str] | UnsetType = UNSET


@frozen
class TableStatistics:
    valid: bool
    row_count: int | None  # What the optimizer believes.
    problem: str | None = None  # A sentence, when not valid.
    detail: StatisticsDetail = Factory(StatisticsDetail)


@frozen
class ValidatedStatistics:
    validated: bool
    tables: dict[str, TableStatistics]


@frozen
class TableSample:
    key_ranges: Count  # Into how many ranges of like size the table's leading key was cut.
    audited: list[Count]  # The numbers of those whose rows were checked, from 0.


@frozen
class AuditCoverage:
    """What the audit after the load read. Row counts and stored totals always cover every row."""

    scope: LoadAudit  # `prepare.audit`, or its default. A sample covers a small world whole.
    trades: Count  # Those that were checked one by one.
    # The tables that were not checked whole. "trade" stands also for the tables keyed by a trade.
    sampled: dict[str, TableSample]


class KeptSource(Struct, frozen=True, tag_field="kind", tag="reload"):
    kind: ClassVar[str] = "reload"
    source_uri: str


class FileCopy(Struct, frozen=True, tag_field="kind", tag="files"):
    kind: ClassVar[str] = "files"
    source_uri: str  # What a restore reloads, without the copy.
    bytes: Count
    files: dict[str, Sha256]


class TemplateCopy(Struct, frozen=True, tag_field="kind", tag="template"):
    kind: ClassVar[str] = "template"
    source_uri: str  # What a restore reloads, where it may not use the copy.
    database: str  # The copy, in the same PostgreSQL.


class BrBackup(Struct, frozen=True, kw_only=True, tag_field="kind", tag="br"):
    kind: ClassVar[str] = "br"
    tiup_component: str
    pd: str
    storage_uri: str
    with_statistics: bool
    command: list[str]
    summary: str
    seconds: Amount
    object_count: Count
    bytes: Count
    meta_sha256: Sha256
    server_version: str
    new_collations: str | None


TakenBaseline = KeptSource | FileCopy | TemplateCopy | BrBackup


class Load(Struct, frozen=True, kw_only=True, rename={"imported": "import"}):
    """A prepare that passed."""

    world: WorldSummary
    layout_version: Layout
    server: LoadServer
    digests: DigestMethod
    step_seconds: dict[str, Amount]
    imported: ImportMethod
    workers: list[WorkerIdentity]
    source: SourceSummary
    tables: dict[str, LoadedTable]
    empty_tables: list[str]
    indexes: list[LateIndex]
    statistics: ValidatedStatistics
    audit: list[CheckResult]
    audit_coverage: AuditCoverage
    baseline: TakenBaseline
    schema: RecordedSchema | None
    stored_bytes: Count | None  # What the tables and their indexes took on disk after the load.
    stored_bytes_reason: str | None  # Why that is not known.

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


class LoadSoFar(Struct, kw_only=True, omit_defaults=True, rename={"imported": "import"}):
    """The fields of a Load, as its steps give them. A prepare that fails shows how far it came."""

    world: WorldSummary
    layout_version: int
    server: LoadServer
    digests: DigestMethod
    step_seconds: dict[str, Amount]
    imported: ImportMethod
    workers: list[WorkerIdentity] | None = None
    source: SourceSummary | None = None
    tables: Mapping[str, GeneratedTable] | None = None
    empty_tables: list[str] | None = None
    indexes: list[LateIndex] | None = None
    statistics: ValidatedStatistics | None = None
    audit: list[CheckResult] | None = None
    audit_coverage: AuditCoverage | None = None
    baseline: TakenBaseline | None = None
    schema: RecordedSchema | None = None
    stored_bytes: Count | UnsetType | None = UNSET
    stored_bytes_reason: str | UnsetType | None = UNSET


class RestoreDetail(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A reload has the first two, a copy the third or the fourth, and BR the rest."""

    imports: dict[str, ImportReceipt] | None = None
    indexes: list[LateIndex] | None = None
    files: dict[str, Sha256] | None = None
    template: str | None = None
    storage_uri: str | None = None
    tiup_component: str | None = None
    command: list[str] | None = None
    summary: str | None = None


@frozen
class BalanceWait:
    """The wait for TiDB's PD to stop moving Regions, between a restore and the warm-up."""

    seconds: Amount
    limit_seconds: Amount
    settled: bool | None  # None if PD was not watched.
    operators: Count | None  # Those that were still balancing at the end.
    reason: str | None  # Why there was no wait.


class Restore(RestoreDetail, frozen=True, kw_only=True):
    kind: str
    seconds: Amount
    step_seconds: dict[str, Amount]
    statistics_validated: bool
    tables: dict[str, HeldTable]
    warmed_tables: list[str] | None = None  # On the private MariaDB.
    balance: BalanceWait | None = None  # Not a part of `seconds`.
