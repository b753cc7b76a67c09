"""What would stop a stage, found before it starts. Each problem gives both numbers and a cure."""

import math
import shutil
import socket
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from attrs import frozen

from coordinator.scenario.derived import pressures, restores_first
from coordinator.scenario.model import Scenario
from coordinator.scenario.rules import listen_addresses
from coordinator.scenario.values import host_and_port
from coordinator.scenario.workers import expected_workers, pressure_workers
from coordinator.targets.resource_estimate import (
    COORDINATOR_CONNECTIONS,
    ResourceEstimate,
    SessionRoom,
    redo_log_bytes,
)
from coordinator.targets.target import Target
from shared.base.errors import Refusal
from shared.base.host import raise_open_file_limit
from shared.base.phrases import counted, format_size, some
from shared.base.waiting import polls
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.session_settings import PREPARED_PER_SESSION, SessionSettings, fit_prepared_limit
from shared.db.topology import Topology
from shared.world.catalog import HASHED_LAYOUT

_DATABASE_BYTES_PER_CSV_BYTE = 2.5  # Rows, indexes, and the sort files of the late indexes.
_EVIDENCE_BYTES, _NEW_TRADES_BYTES = 16 * 2**20, 48 * 2**20  # The least that a run needs.
_CLOSING_LOOKS = 5


def disk_problems(scenario: Scenario, root: Path, csv_bytes: int) -> list[str]:
    """For a load. What the attempt has stored already counts towards it."""
    parts = {}
    if not scenario.object_store.uri:
        parts["the CSV"] = csv_bytes - _stored_bytes(root / "data" / "source")
    if not scenario.target.url:
        tables = round(csv_bytes * _DATABASE_BYTES_PER_CSV_BYTE) + redo_log_bytes(scenario.size)
        # A copy of its files spares a restore the sorting, and it is made only in room to spare.
        stored = sum(_stored_bytes(root / "data" / name) for name in ("mariadb", "baseline"))
        parts["the private MariaDB"] = tables - stored
    return _short_of(
        parts, root, "choose a smaller size, or give an --attempt-root on a larger disk"
    )


def run_disk_problems(scenario: Scenario, root: Path, csv_bytes: int) -> list[str]:
    parts = {"the run's evidence": _EVIDENCE_BYTES}
    if not scenario.target.url:
        parts["the private MariaDB's new trades"] = _NEW_TRADES_BYTES
    problems = disk_problems(scenario, root, csv_bytes) if restores_first(scenario) else []
    return problems or _short_of(parts, root, "or move the attempt to a larger disk")


def _stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _short_of(parts: dict[str, int], root: Path, other_cures: str) -> list[str]:
    parts = {what: size for what, size in parts.items() if size > 0}
    free = shutil.disk_usage(next(x for x in (root, *root.parents) if x.exists())).free
    if sum(parts.values()) <= free:
        return []
    return [
        f"The attempt needs about {format_size(sum(parts.values()))} of disk for "
        f"{' and '.join(parts)}, and {format_size(free)} is free at {root}. "
        f"Free some, {other_cures}."
    ]


def port_problems(scenario: Scenario) -> list[str]:
    problems = []
    for key, address in listen_addresses(scenario).items():
        host, port = host_and_port(address)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((host, port))
        except OSError as error:
            problems.append(
                f"{key}: cannot listen on {address}: {error.strerror}. "
                "Choose a free port, on an address of this machine."
            )
    return problems


def open_file_problems(scenario: Scenario, ce_sessions: int, workers: int) -> list[str]:
    estimate, limit = ResourceEstimate.of(scenario, ce_sessions, workers), raise_open_file_limit()
    needed = estimate.worker_files if pressure_workers(scenario) else 0
    needed = max(needed, estimate.coordinator_files)
    if needed <= limit:
        return []
    return [
        f"{counted(ce_sessions, 'session')} on {counted(workers, 'worker')} need "
        f"{needed} open files in one process, and the hard limit is {limit}. Raise it "
        "(`ulimit -Hn`, and on macOS kern.maxfilesperproc too), or use fewer sessions."
    ]


@frozen
class _Limit:
    """A limit on connections."""

    name: str
    allowed: int
    others: int  # Held by other clients.
    where: str

    def admits(self, connections: int) -> bool:
        return connections + self.others <= self.allowed

    def __str__(self) -> str:
        held = f", of which other clients hold {self.others}" if self.others else ""
        return f"{self.name} allows {self.allowed} at {self.where}{held}"

    @property
    def cure(self) -> str:
        return f"Raise {self.name}, close other clients" if self.others else f"Raise {self.name}"


def session_problems(
    scenario: Scenario, target: Target, ce_sessions: int, workers: int | None = None
) -> list[str]:
    """Whether the server and this machine can carry `ce_sessions`, and all that go with them."""
    workers = workers or expected_workers(scenario)
    estimate = ResourceEstimate.of(scenario, ce_sessions, workers)
    problems = open_file_problems(scenario, ce_sessions, workers)
    problems += [
        f"{counted(ce_sessions, 'CE session')} on {counted(workers, 'worker')} come "
        f"to {estimate.for_pressure} connections with the market's and the coordinator's, and "
        f"{limit}. {limit.cure}, or use fewer sessions or workers."
        for limit in _exceeded(target, estimate.for_pressure)
    ]
    problems += [
        f"{counted(ce_sessions, 'CE session')} come to {estimate.for_replicas} connections to the "
        f"replicas, and {limit}. {limit.cure}, or use fewer sessions."
        for limit in _exceeded(target, estimate.for_replicas, target.topology.of_replicas)
    ]
    if any(pressure.prepared_statements for pressure in pressures(scenario)):
        settings = SessionSettings(target.bulk, prepared_statements=True)
        try:
            fit_prepared_limit(settings, estimate.sessions, prepared_limit(target))
        except Refusal as refusal:
            problems += (f"{_addresses(target.topology.writers)}: {x}" for x in refusal.problems)
    return problems


def step_problems(scenario: Scenario, target: Target, *, loads: bool) -> list[str]:
    """Whether the server has room for the audit, and for a load or a restore if there is one."""
    estimate = ResourceEstimate.of(scenario)
    problems = [
        f"A load or a restore with {scenario.prepare.import_threads} threads comes to "
        f"{estimate.for_load} connections with the coordinator's, and {limit}. "
        f"{limit.cure}, or lower prepare.import_threads."
        for limit in (_exceeded(target, estimate.for_load) if loads else ())
    ]
    return problems + [
        f"The audit comes to {estimate.for_audit} connections with the coordinator's, "
        f"and {limit}. {limit.cure}."
        for limit in _exceeded(target, estimate.for_audit)
    ]


def _addresses(endpoints: Iterable[Endpoint]) -> str:
    return some(list(dict.fromkeys(each.address for each in endpoints)))


def prepared_limit(target: Target) -> int:
    """How many statements the fleet may prepare, spread evenly. Negative if there is no limit."""
    rooms = (_prepared_room(target, x) for x in (target.topology, target.topology.of_replicas))
    return min((room for room in rooms if room >= 0), default=-1)


def _prepared_room(target: Target, topology: Topology) -> int:
    instances, rooms = target.engine.instances(topology), []
    for endpoint in instances:
        try:
            with target.connect_to(endpoint, select_database=False) as connection:
                limit = target.engine.prepared_limit(connection)
        except DbError:
            continue  # A window goes on without a front end that is down.
        if limit >= 0:
            rooms.append(limit)
    return min(rooms) * len(instances) if rooms else -1


def session_room(target: Target, topology: Topology, prepared: bool) -> SessionRoom:
    """Ask while the fleet has no session. `topology` is the window's."""
    own, replicas = topology.without_replicas, topology.of_replicas
    observers = len(own.endpoints) + bool(topology.replicas)  # One more watches the lag.
    shared = [target.engine.shares_a_writers_limits(topology, x) for x in replicas.endpoints]
    return SessionRoom(
        _room(target, own, COORDINATOR_CONNECTIONS + observers, prepared),
        _room(target, replicas, COORDINATOR_CONNECTIONS * len(replicas.endpoints), prepared),
        sum(shared) / max(1, len(shared)),
    )


def _room(target: Target, topology: Topology, beside: int, prepared: bool) -> int:
    try:
        limits = _connection_limits(target, topology)
    except DbError:
        return 0  # A window goes on without a front end that is down, but adds no session.
    rooms = [limit.allowed - limit.others - beside for limit in limits]
    statements = _prepared_room(target, topology) if prepared else -1
    if statements >= 0:
        rooms.append(statements // PREPARED_PER_SESSION)
    return min(rooms, default=sys.maxsize)


def _exceeded(target: Target, connections: int, at: Topology | None = None) -> list[_Limit]:
    """A server goes on counting our own connections for a moment after we have closed them."""
    for _ in islice(polls(math.inf, 0.1), _CLOSING_LOOKS):
        limits = _connection_limits(target, at or target.topology)
        exceeded = [x for x in limits if not x.admits(connections)]
        if not any(limit.others for limit in exceeded):
            break
    return exceeded


def _standing_connections(target: Target, endpoint: Endpoint) -> int:
    """The stage's own, which the estimate counts already: its lock, and the watch on roles."""
    servers = target.topology.without_replicas.by_server()
    watches = sum(len(x) for x in servers.values() if endpoint in x) if len(servers) > 1 else 0
    return watches + (endpoint == target.topology.writers[0])


def _connection_limits(target: Target, topology: Topology) -> list[_Limit]:
    """Sessions are spread evenly, so the instance with the least room decides."""
    instances, limits = target.engine.instances(topology), []
    for endpoint in instances:
        with target.connect_to(endpoint, select_database=False) as connection:
            found = target.engine.connection_limits(connection, endpoint.user)
        ours, times = 1 + _standing_connections(target, endpoint), len(instances)
        for name, (most, held) in found.items():
            others = max(held - ours, 0)
            limits.append(_Limit(name, most * times, others * times, _addresses(instances)))
    limits.sort(key=lambda limit: limit.others - limit.allowed)
    return list({limit.name: limit for limit in limits}.values())


def load_problems(scenario: Scenario, target: Target) -> list[str]:
    """What would stop prepare on any kind of server."""
    problems = [*target.engine.version_problems(), *step_problems(scenario, target, loads=True)]
    if scenario.prepare.layout_version == HASHED_LAYOUT:
        with target.connect(select_database=False) as connection:
            problems += target.engine.layout_problems(connection)
    return problems
