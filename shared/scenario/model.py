"""A scenario after reading: sizes in bytes, durations in seconds, names in canonical spelling.

None stands for a default that depends on the server or the machine.
"""

from typing import Any, Literal

from attrs import Factory, field, frozen

from shared.scenario.commands import Command, Flags

SessionValue = bool | int | float | str
Droppable = Literal["database", "source", "sort_workspace", "baseline"]
ProfileName = Literal[
    "canonical",
    "hot-symbol",
    "hot-account",
    "hot-broker",
    "hot-trade-status",
    "market-burst",
    "zipf-skew",
]


@frozen
class TargetSettings:
    url: tuple[str, ...] = field(default=(), repr=False)  # Empty for the private MariaDB.
    tls: Literal["auto", "off", "required", "verify"] = "auto"
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    session: dict[str, SessionValue] = Factory(dict)


@frozen
class StoreSettings:
    uri: str | None = None
    endpoint: str | None = None
    region: str | None = None
    server_endpoint: str | None = None
    server_credentials: Literal["send", "own"] = "send"


@frozen
class PrepareSettings:
    source_kind: Literal["generated_tpce"] = "generated_tpce"
    source_format: Literal["csv"] = "csv"
    import_mode: Literal["import"] = "import"
    import_executor: Literal["tidb_import_into_file", "mysql_load_data"] | None = None
    csv_object_target_bytes: int = 512 * 2**20
    global_sort: bool = True
    global_sort_uri: str | None = None
    import_threads: int = 8
    layout_version: int = 1


@frozen
class BaselineSettings:
    kind: Literal["br", "reload"] | None = None
    pd: str | None = None
    storage_uri: str | None = None
    tiup_component: str = "br"
    extra_args: Flags = Factory(Flags)


@frozen
class HotspotSettings:
    size: int = 10
    share: float = 0.8
    theta: float = 0.99
    burst_every: float = 30.0
    burst_for: float = 5.0


@frozen
class PressureSettings:
    mode: Literal["fixed", "ceiling", "ramp", "compare"] = "fixed"
    concurrency: int = 8
    warmup: float = 30.0
    duration: float = 180.0
    rate: float | None = None
    min_statement_qps: float | None = None
    batch_statements: bool = True
    prepared_statements: bool | None = None
    transport: Literal["auto", "plain"] = "auto"
    restore: bool = False
    steps: tuple[int, ...] = ()
    max_p99: float | None = None
    max_concurrency: int = 4096
    workload_profile: ProfileName = "canonical"
    hotspot: HotspotSettings = Factory(HotspotSettings)
    lineage_seed: int | None = None


@frozen
class Variant:
    """One side of a comparison, with its overrides already applied."""

    pressure: PressureSettings
    session: dict[str, SessionValue]
    before: Command = Factory(Command)
    overrides: dict[str, Any] = Factory(dict)  # By dotted key, for the evidence.


@frozen
class CompareSettings:
    a: Variant | None = None
    b: Variant | None = None
    pairs: int = 10
    min_gain: float = 0.0


@frozen
class FleetSettings:
    local_workers: int | None = None
    listen: str | None = None
    expect_workers: int | None = None
    join_timeout: float = 300.0
    lease_ttl: float = 10.0
    monitor_listen: str | None = None
    metrics_listen: str | None = None


@frozen
class CleanupSettings:
    drop: tuple[Droppable, ...] = ("database", "source", "sort_workspace", "baseline")


@frozen
class Scenario:
    name: str
    size: int
    seed: int = 1
    target: TargetSettings = Factory(TargetSettings)
    object_store: StoreSettings = Factory(StoreSettings)
    prepare: PrepareSettings = Factory(PrepareSettings)
    baseline: BaselineSettings = Factory(BaselineSettings)
    pressure: PressureSettings = Factory(PressureSettings)
    compare: CompareSettings = Factory(CompareSettings)
    fleet: FleetSettings = Factory(FleetSettings)
    cleanup: CleanupSettings = Factory(CleanupSettings)
