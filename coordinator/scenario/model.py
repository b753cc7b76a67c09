"""Every key of a scenario, with its type, its reader and its default.

After reading, sizes are in bytes, durations in seconds, and names in their canonical spelling.
None stands for a default that depends on the server or the machine.
"""

from typing import Annotated, Final, Literal, NamedTuple, get_args

from attrs import Factory, field, frozen

from coordinator.scenario import values as read
from coordinator.scenario.commands import Command, Flags, read_command, read_flags
from coordinator.scenario.exporter_urls import read_exporter_urls
from coordinator.scenario.query_keys import AnalyticsSettings, QuerySettings
from coordinator.scenario.row_keys import (
    STANDARD,
    MaxLatency,
    MixChoice,
    TableOptions,
    mix_departure,
    mix_of,
    read_max_latency,
    read_max_p90,
    read_mix,
    read_statements,
    read_table_options,
)
from coordinator.scenario.urls import read_replica_urls, read_urls
from coordinator.scenario.values import AT_THE_TOP, Key, Mistake
from shared.base.phrases import counted
from shared.db.session_settings import SessionValue
from shared.object_store.model import Addressing
from shared.workload.deck import Mix
from shared.workload.profiles import CANONICAL, PROFILES, Skew
from shared.workload.transaction_types import Isolation
from shared.world.trade_stripes import PRESPLIT_STRIPES

MOST_SESSIONS = 65536
MOST_WORKERS = 4096
MOST_LOCAL_WORKERS = 512
MOST_STEPS = 64
FEWEST_PAIRS = 10
MOST_PAIRS = 1000
MOST_AXES = 2
MOST_CELLS = 64
MOST_ROUNDS = 20
MOST_EVENTS = 32
LONGEST_EVENT_NAME = 80
_WEEK_S = 7 * 86400
LONGEST_WINDOW_S = _WEEK_S

LOAD_DATA: Final = "mysql_load_data"
COPY: Final = "postgresql_copy"
IMPORT_INTO: Final = "tidb_import_into_file"

Mode = Literal["fixed", "ceiling", "ramp", "compare", "manual", "sweep"]
ONE_WINDOW = ("fixed", "manual")
OF_VARIANTS = ("compare", "sweep")
CASE: Final = "case"  # The key of the axis that a sweep's cases make.
Search = Literal["sessions", "rate"]
IsolationChoice = Literal["standard", "read-committed", "repeatable-read", "serializable"]
Tls = Literal["auto", "off", "required", "verify"]
Executor = Literal["tidb_import_into_file", "mysql_load_data", "postgresql_copy"]
BaselineKind = Literal["br", "files", "reload", "template"]
LoadAudit = Literal["sample", "full"]
Droppable = Literal["database", "source", "sort_workspace", "baseline"]

_seed = read.integer(0, 2**63 - 1)
_sessions = read.integer(1, MOST_SESSIONS)
_name = read.matching(
    r'[^-./\\:*?"<>|][^/\\:*?"<>|]{0,63}',
    'It names a folder: use up to 64 characters, none of / \\ : * ? " < > |, and no leading '
    "dot or dash.",
)
_region = read.matching(
    r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?", 'Name a region, such as "us-east-1".'
)
_provider = read.matching(r"[a-z][a-z0-9]{0,31}", 'Name it as TiDB does, such as "alibaba".')
_role_arn = read.matching(
    r"(arn|acs):[\w+=,.@:/-]{1,2000}", 'Give a role\'s ARN, such as "arn:aws:iam::123:role/name".'
)
_external_id = read.matching(
    r"[\w+=,.@:/-]{2,1224}", "Give 2 to 1,224 letters, digits, or any of + = , . @ : / _ -"
)
_currency = read.matching(r"\D{1,16}", 'Name a currency alone, such as "USD" or "EUR".')
_component = read.matching(
    r"\w[\w.-]*(:[\w.+-]+)?", 'Name a TiUP component, such as "br" or "br:v8.5.6".'
)

_File = Annotated[str | None, Key(read.text, free_text=True, is_path=True, no_effect=True)]
_S3Uri = Annotated[str | None, Key(read.s3_uri, free_text=True, no_effect=True)]
_HttpUrl = Annotated[str | None, Key(read.http_url, free_text=True, no_effect=True)]
_TcpAddress = Annotated[
    str | None, Key(read.listen_address("tcp://"), free_text=True, no_effect=True)
]
_Price = Annotated[float | None, Key(read.number(1e-6, 1e12), no_effect=True)]
_Flag = Annotated[bool, Key(read.boolean)]
_BurstTime = Annotated[float, Key(read.duration(0.1, _WEEK_S), skews=(Skew.BURSTS,))]

_IN_STEPS = ("ceiling", "ramp")
_MaxP90 = Annotated[MaxLatency, Key(read_max_p90, by_side=False)]
_MaxP99 = Annotated[MaxLatency, Key(read_max_latency, by_side=False)]
_LEVELS = {level.lower().replace(" ", "-"): level for level in Isolation}
_HOT_SETS = (Skew.HOT_SET, Skew.BURSTS, Skew.RECENT)


def _steps(value: object) -> tuple[int, ...]:
    steps = read.list_of(_sessions, MOST_STEPS)(value)
    if not steps:
        raise Mistake("Give at least one step, or leave the key out.")
    return tuple(steps)


@frozen
class TargetSettings:
    # mysql://user[:password]@host:port/database, the same with postgresql://, or a list. Without
    # it, a private MariaDB. The database's name is **bound**.
    url: Annotated[tuple[str, ...], Key(read_urls, free_text=True, is_address=True)] = field(
        default=(), repr=False
    )
    tls: Annotated[Tls, Key(read.one_of(*get_args(Tls)))] = "auto"
    tls_ca: _File = None  # The file of trusted certificates.
    tls_cert: _File = None  # The client's certificate file.
    tls_key: _File = None  # The client's key file.
    session: dict[str, SessionValue] = Factory(dict)  # Variables for the measured sessions.
    # The server's variables for a window, as `target.global` gives them. tipoc puts them back.
    global_variables: dict[str, SessionValue] = Factory(dict)
    # The path of the server's Unix socket, for local workers.
    socket: Annotated[str | None, Key(read.text, free_text=True, is_path=True, is_address=True)] = (
        None
    )
    read_url: Annotated[
        tuple[str, ...], Key(read_replica_urls, free_text=True, is_address=True)
    ] = field(default=(), repr=False)  # Replicas, for the transactions that only read.
    # How long a stage waits for replicas and standbys to catch up.
    replica_timeout: Annotated[float, Key(read.duration(1, _WEEK_S), no_effect=True)] = 1800.0
    # The URL of the Prometheus node_exporter on each of the servers' machines.
    host_metrics: Annotated[
        tuple[str, ...], Key(read_exporter_urls, free_text=True, no_effect=True)
    ] = field(default=(), repr=False)
    cost_per_hour: _Price = None  # What the servers cost, for `cost_per_million_transactions`.
    # Of that price, such as "USD".
    currency: Annotated[str | None, Key(_currency, no_effect=True)] = None


@frozen
class StoreSettings:
    # s3://bucket/prefix. Without it, a folder in the attempt root.
    uri: Annotated[str | None, Key(read.s3_uri, free_text=True, bound=True, no_effect=True)] = None
    endpoint: _HttpUrl = None  # By default, `AWS_ENDPOINT_URL` or the AWS profile's.
    region: Annotated[str | None, Key(_region, no_effect=True)] = None
    server_endpoint: _HttpUrl = None  # The store's address from TiDB's side.
    server_credentials: Annotated[
        Literal["send", "own"], Key(read.one_of("send", "own"), no_effect=True)
    ] = "send"  # With "own", TiDB is sent no keys.
    addressing: Annotated[
        Addressing | None, Key(read.one_of(*get_args(Addressing)), no_effect=True)
    ] = None  # By default, "path" if there is an endpoint.
    # The store's maker as TiDB names it, such as "alibaba".
    provider: Annotated[str | None, Key(_provider, no_effect=True)] = None
    # A role for TiDB and BR to assume, with the external id that it asks for.
    role_arn: Annotated[str | None, Key(_role_arn, free_text=True, no_effect=True)] = None
    external_id: Annotated[str | None, Key(_external_id, free_text=True, no_effect=True)] = None


@frozen
class PrepareSettings:
    source_kind: Annotated[str, Key(read.one_of("generated_tpce"), bound=True)] = "generated_tpce"
    source_format: Annotated[str, Key(read.one_of("csv"), bound=True)] = "csv"
    import_mode: Annotated[str, Key(read.one_of("import"))] = "import"
    # By default, the first on TiDB, the last on PostgreSQL, and otherwise the second.
    import_executor: Annotated[Executor | None, Key(read.one_of(*get_args(Executor)))] = None
    csv_object_target_bytes: Annotated[
        int, Key(read.size(2**16, 2**36), bound=True, no_effect=True)
    ] = 512 * 2**20
    global_sort: Annotated[bool, Key(read.boolean, no_effect=True)] = True  # On TiDB.
    global_sort_uri: _S3Uri = None  # The base of the sort workspace.
    # TiDB's THREAD, and the sessions that load and verify.
    import_threads: Annotated[int, Key(read.integer(1, 256), no_effect=True)] = 8
    # Layout 2 keeps a hash in each row.
    layout_version: Annotated[int, Key(read.integer(1, 2), bound=True)] = 1
    # What the audit after the load reads. By default, "full" for 50G or more on TiDB, since a
    # formal pass needs it, and otherwise "sample".
    audit: Annotated[LoadAudit | None, Key(read.one_of(*get_args(LoadAudit)), no_effect=True)] = (
        None
    )


@frozen
class SchemaSettings:
    table_options: Annotated[
        TableOptions, Key(read_table_options, by_side=False, free_text=True, bound=True)
    ] = None  # For every CREATE TABLE, or a table of such texts by table name.
    # SQL statements to run after the load, and after a restore that would lose them.
    after_load: Annotated[tuple[str, ...], Key(read_statements, free_text=True)] = ()


@frozen
class BaselineSettings:
    # By default, "br" if pd is given, "files" on the private MariaDB, "template" on PostgreSQL,
    # and otherwise "reload".
    kind: Annotated[BaselineKind | None, Key(read.one_of(*get_args(BaselineKind)))] = None
    # PD's host:port.
    pd: Annotated[str | None, Key(read.pd_addresses, free_text=True, no_effect=True)] = None
    storage_uri: _S3Uri = None  # Where BR keeps the backup, if not under the store's URI.
    tiup_component: Annotated[str, Key(_component, no_effect=True)] = "br"
    # More words for BR. The evidence holds only the flags' names.
    extra_args: Annotated[Flags, Key(read_flags, free_text=True, no_effect=True)] = Factory(Flags)
    # How long a restore on TiDB may wait for PD's balancing.
    balance_timeout: Annotated[float, Key(read.duration(0, 86400))] = 300.0


@frozen
class HotspotSettings:
    size: Annotated[int, Key(read.integer(1, 10_000), skews=_HOT_SETS)] = 10  # Of the hot set.
    # The share of picks that go to the hot set.
    share: Annotated[float, Key(read.number(0, 1, percent=True), skews=_HOT_SETS)] = 0.8
    theta: Annotated[float, Key(read.number(0, 10), skews=(Skew.ZIPF,))] = 0.99  # Exponent.
    burst_every: _BurstTime = 30.0
    burst_for: _BurstTime = 5.0  # The length of each burst.


@frozen
class PressureEvent:
    """A user's command or SQL, to be run at a second of the measured window."""

    at: float
    name: str
    command: Command
    sql: tuple[str, ...] | None = None  # In place of a command.


def _event(value: object) -> PressureEvent:
    if not isinstance(value, dict) or value.keys() - {"name", "command", "sql"} != {"at"}:
        raise Mistake(
            'Write each as {at = "10s", name = "failover", command = ["./fail.sh"]}, or with '
            'sql = "ALTER TABLE ..." in place of the command.'
        )
    command = read_command(value.get("command", []))
    sql = None if value.get("sql") is None else read_statements(value["sql"]) or None
    if command and sql:
        raise Mistake("An event has both a command and SQL. Make them two events.")
    if sql:
        default_name = " ".join(sql[-1].split())[:LONGEST_EVENT_NAME]
    elif command:
        default_name = command.program
    else:
        raise Mistake(
            "An event's command is empty. Give a program and then its arguments, or give sql."
        )
    name = read.text(value.get("name", default_name))
    if len(name) > LONGEST_EVENT_NAME:
        raise Mistake(f"An event's name has up to {LONGEST_EVENT_NAME} characters.")
    return PressureEvent(read.duration(0, LONGEST_WINDOW_S)(value["at"]), name, command, sql)


def _events(value: object) -> tuple[PressureEvent, ...]:
    events = read.list_of(_event, MOST_EVENTS)(value if isinstance(value, list) else [value])
    return tuple(sorted(events, key=lambda event: event.at))


def _events_departure(events: tuple[PressureEvent, ...]) -> str | None:
    count = sum(len(event.sql or ()) for event in events)
    return f"pressure.events has {counted(count, 'SQL statement')}." if count else None


@frozen
class PressureSettings:
    mode: Annotated[Mode, Key(read.one_of(*get_args(Mode)), by_side=False)] = "fixed"
    # Customer sessions, over all workers. With 0, only the queries' own sessions run.
    concurrency: Annotated[
        int,
        Key(
            read.integer(0, MOST_SESSIONS),
            modes=(*ONE_WINDOW, *OF_VARIANTS),
            departure=lambda sessions: None if sessions else "No customer session runs.",
        ),
    ] = 8
    warmup: Annotated[float, Key(read.duration(0, _WEEK_S))] = 30.0
    # The measured window. A manual run has seven days by default.
    duration: Annotated[float, Key(read.duration(1, LONGEST_WINDOW_S))] = 180.0
    # Customer transactions a second, in an open loop.
    rate: Annotated[float | None, Key(read.number(0.1, 1e9))] = None
    # "standard", "read-only", or a table of weights by transaction type.
    mix: Annotated[MixChoice, Key(read_mix, departure=mix_departure)] = STANDARD
    think_time: Annotated[
        float,
        Key(
            read.duration(0, 3600), departure="Each session has a mean think time of {:g} s.".format
        ),
    ] = 0.0  # The mean pause.
    index_hints: Annotated[
        bool, Key(read.boolean, departure="The SQL has no index or join-order hints.".format)
    ] = True
    # One level for every transaction. With "standard", each type has its own.
    isolation: Annotated[
        IsolationChoice,
        Key(
            read.one_of(*get_args(IsolationChoice)),
            departure=lambda choice: f"Every transaction runs at {_LEVELS[choice]}.",
        ),
    ] = "standard"
    # How often each session closes its connection and opens another, between transactions.
    reconnect_every: Annotated[
        float | None,
        Key(read.duration(1, _WEEK_S), departure="Each session reconnects every {:g} s.".format),
    ] = None
    # The least for a pass, or a best step. From 50G, 10,000 for a standard, unpaced fixed run.
    min_statement_qps: Annotated[float | None, Key(read.number(0, 1e15), no_effect=True)] = None
    batch_statements: _Flag = True  # Independent statements share a round trip.
    # By default, true on TiDB and on the tuned transport, if the server has room for them.
    prepared_statements: Annotated[bool | None, Key(read.boolean)] = None
    transport: Annotated[Literal["auto", "plain"], Key(read.one_of("auto", "plain"))] = "auto"
    restore: Annotated[bool, Key(read.boolean, by_side=False, modes=(*ONE_WINDOW, "ramp"))] = False
    # The sessions at each step. By default they double.
    steps: Annotated[tuple[int, ...], Key(_steps, by_side=False, modes=_IN_STEPS)] = ()
    search: Annotated[
        Search, Key(read.one_of(*get_args(Search)), by_side=False, modes=("ceiling",))
    ] = "sessions"
    max_p90: _MaxP90 = None  # One duration, a table by transaction type, or "tpc-e".
    max_p99: _MaxP99 = None  # One duration, or a table by transaction type.
    max_concurrency: Annotated[int, Key(_sessions, by_side=False, modes=_IN_STEPS)] = 4096
    workload_profile: Annotated[str, Key(read.one_of(*PROFILES))] = CANONICAL
    hotspot: HotspotSettings = Factory(HotspotSettings)
    lineage_seed: Annotated[int | None, Key(_seed)] = None  # Of the requests; by default, seed.
    audit: Annotated[Literal["run", "full"], Key(read.one_of("run", "full"))] = "run"
    observe: _Flag = True  # Time the statements, watch the server, and name the limit.
    presplit: _Flag = False  # On TiDB, spread new trades over Regions.
    # What to run in the window, each as {at = "10s", name = "...", command = ["..."]}, or with
    # sql = "..." in place of the command.
    events: Annotated[
        tuple[PressureEvent, ...], Key(_events, free_text=True, departure=_events_departure)
    ] = ()
    # These are part of a window's load, and so a side may override them.
    queries: Annotated[dict[str, QuerySettings], AT_THE_TOP] = Factory(dict)
    analytics: Annotated[AnalyticsSettings, AT_THE_TOP] = Factory(AnalyticsSettings)

    @property
    def running_queries(self) -> dict[str, QuerySettings]:
        """In the order of their names, which no way of writing the scenario changes."""
        declared = sorted(self.queries.items())
        return {name: x for name, x in declared if x.sessions or (x.weight and self.concurrency)}

    @property
    def is_idle(self) -> bool:
        return not (self.concurrency or self.analytics.sessions or self.running_queries)

    @property
    def declared_mix(self) -> Mix:
        weights = {name: x.weight for name, x in self.running_queries.items() if x.weight}
        return Mix(mix_of(self.mix if self.concurrency else {}).weights | weights)

    @property
    def has_sql_events(self) -> bool:
        return any(event.sql for event in self.events)

    @property
    def level(self) -> Isolation | None:
        return _LEVELS.get(self.isolation)

    @property
    def trade_id_stripes(self) -> int:
        return PRESPLIT_STRIPES if self.presplit else 1

    @property
    def searches_rate(self) -> bool:
        return self.mode == "ceiling" and self.search == "rate"

    @property
    def steps_sessions(self) -> bool:
        """Whether the run chooses each step's sessions, and so ignores `concurrency`."""
        return self.mode in _IN_STEPS and not self.searches_rate


@frozen
class SideTarget:
    cost_per_hour: _Price = None  # If the side's servers cost more or less than the scenario's.


@frozen
class Variant:
    """One side of a comparison or one cell of a sweep, with its overrides already applied."""

    pressure: PressureSettings
    session: dict[str, SessionValue]
    # A command, as a list of words, to run ahead of each of the side's trials.
    before: Annotated[Command, Key(read_command, free_text=True)] = Factory(Command)
    overrides: dict[str, object] = Factory(dict)  # By dotted key, for the evidence.
    name: Annotated[str, Key(read.free_text(64), no_effect=True)] = ""  # In place of A or B.
    schema: SchemaSettings = Factory(SchemaSettings)  # Its own after_load follows the scenario's.
    global_variables: dict[str, SessionValue] = Factory(dict)
    target: SideTarget = Factory(SideTarget)


class SideNames(NamedTuple):
    a: str
    b: str


SIDE_LETTERS = SideNames("A", "B")


@frozen
class CompareSettings:
    a: Variant | None = None  # What side A overrides.
    b: Variant | None = None  # What side B overrides.
    pairs: Annotated[int, Key(read.integer(FEWEST_PAIRS, MOST_PAIRS), no_effect=True)] = (
        FEWEST_PAIRS
    )
    restore: Annotated[Literal["each", "once"], Key(read.one_of("each", "once"))] = "each"
    # The share by which B must be shown to beat A.
    min_gain: Annotated[float, Key(read.number(0, 10, percent=True), no_effect=True)] = 0.0

    @property
    def names(self) -> SideNames:
        return SideNames((self.a and self.a.name) or "A", (self.b and self.b.name) or "B")


def _cases(value: object) -> tuple[object, ...]:
    if not isinstance(value, list) or not all(isinstance(case, dict) for case in value):
        raise Mistake("Write [[sweep.cases]] above each case, with its name and its keys beneath.")
    return tuple(read.list_of(dict, MOST_CELLS)(value))


class Axis(NamedTuple):
    key: str
    values: tuple[object, ...]


@frozen
class SweepSettings:
    # One or two keys of a side, each with a list of values, of which the first is the baseline.
    vary: dict[str, tuple[object, ...]] = field(factory=dict, repr=False)
    # An axis of tables. Each has a `name`, the keys of a side, and perhaps a number `x`.
    cases: Annotated[tuple[dict[str, object], ...], Key(_cases, free_text=True, no_effect=True)] = (
        field(default=(), repr=False)
    )
    # How often each cell is run.
    rounds: Annotated[int, Key(read.integer(1, MOST_ROUNDS), no_effect=True)] = 3
    restore: Annotated[Literal["each", "once"], Key(read.one_of("each", "once"))] = "once"
    # Run the best cell against the baseline in ten fresh pairs.
    confirm: Annotated[bool, Key(read.boolean, no_effect=True)] = True
    cells: tuple[Variant, ...] = ()  # Only in the sweep mode. The last axis changes fastest.

    @property
    def axes(self) -> list[Axis]:
        of_cases = Axis(CASE, tuple(case["name"] for case in self.cases))
        return [x for x in (of_cases, *map(Axis._make, self.vary.items())) if x.values]


@frozen
class FleetSettings:
    # By default, prepare starts one for each usable core, and a run as many as its sessions need.
    # With a listen address, the default is none.
    local_workers: Annotated[int | None, Key(read.integer(0, MOST_LOCAL_WORKERS))] = None
    listen: _TcpAddress = None  # tcp://ADDRESS:PORT, for remote workers.
    # The processes to wait for. It is required with a listen address.
    expect_workers: Annotated[int | None, Key(read.integer(1, MOST_WORKERS))] = None
    join_timeout: Annotated[float, Key(read.duration(1, _WEEK_S), no_effect=True)] = 300.0
    lease_ttl: Annotated[float, Key(read.duration(1, 3600))] = 10.0  # For renewing a lease.
    monitor_listen: _TcpAddress = None  # tcp://ADDRESS:PORT, for remote monitors.
    metrics_listen: Annotated[
        str | None, Key(read.listen_address(""), free_text=True, no_effect=True)
    ] = None  # ADDRESS:PORT, for Prometheus.


@frozen
class CleanupSettings:
    drop: Annotated[
        tuple[Droppable, ...],
        Key(read.list_of(read.one_of(*get_args(Droppable)), 8), no_effect=True),
    ] = get_args(Droppable)  # An attached attempt keeps its tables by default.


@frozen
class Scenario:
    # The folder under runs/. By default it is the file's stem, or tipoc.
    name: Annotated[str, Key(_name, bound=True, no_effect=True)]
    size: Annotated[int, Key(read.size(10 * 2**20, 2**50), bound=True)]  # Bytes of CSV.
    seed: Annotated[int, Key(_seed, bound=True)] = 1
    # One line that tells a run from others. The note may have several.
    label: Annotated[str, Key(read.free_text(200), free_text=True, no_effect=True)] = ""
    note: Annotated[str, Key(read.free_text(4000, lines=True), free_text=True, no_effect=True)] = ""
    target: TargetSettings = Factory(TargetSettings)
    object_store: StoreSettings = Factory(StoreSettings)
    prepare: PrepareSettings = Factory(PrepareSettings)
    schema: SchemaSettings = Factory(SchemaSettings)
    baseline: BaselineSettings = Factory(BaselineSettings)
    pressure: PressureSettings = Factory(PressureSettings)
    compare: CompareSettings = Factory(CompareSettings)
    sweep: SweepSettings = Factory(SweepSettings)
    fleet: FleetSettings = Factory(FleetSettings)
    cleanup: CleanupSettings = Factory(CleanupSettings)

    @property
    def analytics(self) -> AnalyticsSettings:
        """So that each key is also a path of attributes."""
        return self.pressure.analytics
