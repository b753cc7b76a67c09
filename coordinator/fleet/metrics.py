"""Prometheus metrics, read off the monitors' snapshot.

No label names a worker, a host or a window, so the series are the same for any fleet.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, MetricsHandler
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.snapshot import (
    LATENCY_BOUNDS_S,
    FleetSnapshot,
    SecondView,
    TallyView,
    WindowView,
)
from coordinator.scenario.values import host_and_port
from shared.base.bounded_server import BoundedServer
from shared.base.errors import Refusal
from shared.protocol.leases import LeaseKind

MOST_CONNECTIONS = 32
PHASES = ("setup", "warmup", "measure", "drain", "rotation", "cleanup", "finish")
_TALLIES: dict[str, tuple[str, Callable[[TallyView], int]]] = {
    "transactions": ("Transactions that ended as intended", lambda tally: tally.count),
    "statements": ("Catalog statements", lambda tally: tally.statements),
    "retries": ("Retried attempts", lambda tally: tally.retries),
    "errors": ("Transactions that failed", lambda tally: tally.errors),
}
# Each by its field in a reading. A rate is that field over the reading's seconds.
_SERVER_LEVELS = {
    "threads_running": ("threads_running", "Threads running in the server."),
    "other_statements_running": ("other_running", "Other clients' statements under way."),
    "lock_waiting": ("lock_waiting", "Statements that wait for a lock."),
    "checkpoint_ratio": ("checkpoint_share", "How full the redo log is."),
    "purge_lag": ("purge_lag", "Transactions that are yet to be purged."),
    "replica_lag_seconds": ("replica_lag_s", "How far a replica is behind."),
    "host_cpu_ratio": ("host_cpu_share", "How busy the server's machine is."),
}
_SERVER_RATES = ("buffer_pool_reads", "buffer_pool_misses", "rows_read", "lock_waits", "flushes")


@contextmanager
def serving_metrics(address: str, snapshot: Callable[[], FleetSnapshot]) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(SnapshotCollector(snapshot))
    host, port = host_and_port(address)
    try:
        server = BoundedServer(host, port, MetricsHandler.factory(registry), MOST_CONNECTIONS)
    except OSError as error:
        raise Refusal(
            f"Cannot serve metrics on {address}: {error.strerror}. "
            "Set fleet.metrics_listen to a free port on one of this machine's own addresses."
        ) from error
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class SnapshotCollector(Collector):
    def __init__(self, snapshot: Callable[[], FleetSnapshot]) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        snapshot = self._snapshot()
        yield from _stage(snapshot)
        yield from _fleet(snapshot)
        if window := snapshot.window:
            yield from _window(window)
            yield from _server(window.servers)
            if window.seconds:
                yield from _second(window.seconds[-1])
        if window := window or snapshot.last_window:
            yield from _measured(window.measured)
            yield _durations(window.measured)


def _stage(snapshot: FleetSnapshot) -> Iterator[Metric]:
    labels = {
        "name": snapshot.name,
        "attempt_id": snapshot.attempt_id,
        "stage": snapshot.stage,
        "run": snapshot.run or "",
    }
    yield InfoMetricFamily("tipoc_stage", "The stage at work.", labels)
    steps = {step.name: step.seconds is not None for step in snapshot.steps}
    yield _gauges("step_done", "0 for the step under way, 1 for those before it.", "step", steps)
    if total := sum(bar.total for bar in snapshot.progress):
        done = sum(bar.done for bar in snapshot.progress)
        yield _gauge("step_progress_ratio", "How much of the step under way is done.", done / total)


def _fleet(snapshot: FleetSnapshot) -> Iterator[Metric]:
    live = [worker for worker in snapshot.workers if worker.state == "live"]
    cores = [worker.cpu_percent / 100 for worker in live]
    silence_s = max((worker.last_heard_s for worker in live), default=0)
    memory_bytes = sum(worker.memory_bytes for worker in live)
    held = Counter(lease.kind for lease in snapshot.leases)
    yield _gauges("workers", "Workers of this stage.", "state", snapshot.worker_counts)
    yield _gauge("worker_cpu_cores", "Cores that the live workers use.", sum(cores))
    yield _gauge("worker_cpu_max_cores", "The busiest worker's cores.", max(cores, default=0))
    yield _gauge("worker_memory_bytes", "Memory of the live workers.", memory_bytes)
    yield _gauge("worker_silence_max_seconds", "Longest silence of a live worker.", silence_s)
    yield _gauge("sessions", "Database sessions.", sum(worker.sessions for worker in live))
    yield _gauges("leases", "Leases held.", "kind", {kind.value: held[kind] for kind in LeaseKind})
    dropped = snapshot.dropped_messages
    yield _counters("dropped_messages", "Messages that the fleet dropped.", "reason", dropped)


def _window(window: WindowView) -> Iterator[Metric]:
    mee, phases = window.mee, {phase: phase == window.phase for phase in PHASES}
    yield _gauge("window_number", "The run's window, from 1.", window.number)
    yield _gauges("window_phase", "1 for the window's present phase.", "phase", phases)
    yield _gauge("window_concurrency", "CE sessions asked for.", window.concurrency)
    yield _gauge("mee_backlog", "Overdue work of the market.", mee.backlog)
    yield _gauge("mee_overdue_seconds", "How late the market's work is.", mee.overdue_s)
    yield _gauge("mee_holding_back", "1 while the market holds tokens back.", mee.holding_back)
    yield _gauge("dm_steps", "Data-Maintenance steps acknowledged.", window.dm.acknowledged)
    yield _gauge("front_ends_down", "SQL front ends that are unreachable.", len(window.down))
    yield _gauge("stalled", "1 while work waits and almost none finishes.", window.is_stalled)


def _second(second: SecondView) -> Iterator[Metric]:
    latest = "in the latest complete second, measured or not."
    yield _gauge("statements_per_second", f"Statements {latest}", second.statements)
    yield _gauge("transactions_per_second", f"Transactions {latest}", second.transactions)
    latency_ms = {"p50": second.p50_ms, "p99": second.p99_ms, "max": second.max_ms}
    latency_s = {name: ms / 1000 for name, ms in latency_ms.items() if ms is not None}
    yield _gauges("latency_seconds", f"Latency {latest}", "percentile", latency_s)


def _server(readings: list[ServerSecond]) -> Iterator[Metric]:
    """Each figure's highest over the addresses. What can't be read has no series."""
    for name, (field, meaning) in _SERVER_LEVELS.items():
        if levels := [value for x in readings if (value := getattr(x, field)) is not None]:
            yield _gauge(f"server_{name}", meaning, max(levels))
    for field in _SERVER_RATES:
        found_rates = (each.per_second(field) for each in readings)
        if rates := [rate for rate in found_rates if rate is not None]:
            meaning = f"The server's {field.replace('_', ' ')} a second."
            yield _gauge(f"server_{field}_per_second", meaning, max(rates))
    if readings:
        found = {x.blocker.other_client: x.blocker.session for x in readings if x.blocker}
        sessions = {"tipoc": found.get(False, 0), "other": found.get(True, 0)}
        meaning = "The session whose locks hold tipoc's statements up, or 0."
        yield _gauges("server_blocker_session", meaning, "client", sessions)


def _measured(tallies: Mapping[str, TallyView]) -> Iterator[Metric]:
    for name, (meaning, count) in _TALLIES.items():
        counts = {kind: count(tally) for kind, tally in tallies.items()}
        yield _counters(name, f"{meaning}, in the measured window.", "family", counts)


def _durations(tallies: Mapping[str, TallyView]) -> Metric:
    meaning = "Latency of the transactions that began in the measured window."
    metric = HistogramMetricFamily("tipoc_transaction_duration_seconds", meaning, labels=["family"])
    for kind, tally in tallies.items():
        latency = tally.latency
        buckets = zip(map(str, LATENCY_BOUNDS_S), latency.within, strict=True)
        metric.add_metric([kind], [*buckets, ("+Inf", latency.count)], latency.total_s)
    return metric


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tipoc_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    metric = GaugeMetricFamily(f"tipoc_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric


def _counters(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    metric = CounterMetricFamily(f"tipoc_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric
