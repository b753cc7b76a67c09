"""What a worker reports of a pressure window: each second by itself, and totals since it began."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import Factory, define, evolve, frozen

from shared.protocol.latency import Histogram
from shared.workload.counters import WorkloadCounter

_LEADING_BITS = 5  # A report has over a hundred histograms, so times are rounded by up to 3%.


@define
class TransactionTally:
    count: int = 0  # Transactions that ended as intended.
    statements: int = 0
    retries: int = 0
    errors: int = 0
    # Of those that began in the window, however and whenever they ended.
    latency: Histogram = Factory(Histogram)
    service: Histogram = Factory(Histogram)  # Open loop only: latency less the wait to start.

    def add(self, other: "TransactionTally") -> None:
        self.count += other.count
        self.statements += other.statements
        self.retries += other.retries
        self.errors += other.errors
        self.add_latencies(other)

    def add_latencies(self, other: "TransactionTally") -> None:
        self.latency.add(other.latency)
        self.service.add(other.service)


@define
class Interval:
    second: int  # From the start of measurement: negative in the warm-up.
    by_type: dict[str, TransactionTally] = Factory(dict)
    cpu_s: float = 0.0
    host_cpu_share: float = 0.0  # Of all the cores of the worker's machine.
    lag_s: float = 0.0  # By how much the event loop was late for its own timer.
    lease_wait_s: float = 0.0  # A free session had no token or trade id.
    held_s: float = 0.0  # The market's backlog held tokens back.
    outage: bool = False  # A front end could do no work.
    other_latency: Histogram = Factory(Histogram)  # Of those that began outside the window.
    # Open loop: how long the tokens that were dropped in this second had waited.
    dropped: dict[str, Histogram] = Factory(dict)
    in_flight: int = 0  # At the second's end.
    oldest_in_flight_s: float = 0.0
    acknowledged: bytes = b""  # Packed commits.
    # Only beside the analytics. Each is a run time and a number of completed trades: of those newly
    # acknowledged by then, and of all that an answer saw whose query was sent then.
    fills: list[tuple[float, int]] = Factory(list)
    answers: list[tuple[float, int]] = Factory(list)


@define
class OutageSpell:
    """An outage as one worker saw it, in run time."""

    number: int
    endpoint: str
    reason: str
    began_s: float
    ended_s: float | None = None
    first_commit_s: float | None = None


@frozen
class Silence:
    """A round trip to which no reply came."""

    endpoint: str
    statements: tuple[str, ...]
    sent_s: float  # Run time.
    waited_s: float


@define
class AddressTally:
    """The customers' transactions at one address, where there are replicas."""

    transactions: int = 0  # That ended as intended, in the window.
    latency: Histogram = Factory(Histogram)  # Of those that began in it.
    stale_reads: int = 0  # With warm-up and closeout.


@frozen
class Totals:
    """Cumulative over warm-up, window and closeout, so a lost report loses nothing."""

    counters: dict[WorkloadCounter, int] = Factory(dict)
    # What commits of unknown outcome may have added.
    in_doubt: dict[WorkloadCounter, int] = Factory(dict)
    statements: dict[str, tuple[int, int]] = Factory(dict)  # Count and rows, by identity.
    statuses: dict[str, int] = Factory(dict)  # Transactions that did not end as intended.
    problems: dict[str, int] = Factory(dict)  # The first few distinct ones, and how often.
    observed: object = None  # The lineage selector's counts.
    reconnects: int = 0
    silences: list[Silence] = Factory(list)  # The first few.
    addresses: dict[str, AddressTally] = Factory(dict)
    planned_reconnects: int = 0
    cut_off: dict[str, int] = Factory(dict)  # By query: those that were running at the end.


def coarse_histogram(seconds: Sequence[float]) -> Histogram:
    fractions, exponents = np.frexp(np.array(seconds))
    steps = np.round(fractions * 2**_LEADING_BITS)
    return Histogram.of(np.ldexp(steps, exponents - _LEADING_BITS))


@frozen
class MeasuredCounts:
    """The counts of Timings, up to the end of a second. They are cheap enough to send with each."""

    statements: dict[str, tuple[int, int]]
    commits: int
    trips: int
    selects: int


@frozen
class Timings:
    counts: dict[str, tuple[int, int]] = Factory(dict)  # All executions and their rows, by id.
    statements: dict[str, Histogram] = Factory(dict)  # The server's time for a sample of them.
    commits: Histogram = Factory(Histogram)  # Every COMMIT, with its transit.
    transit: Histogram = Factory(Histogram)  # What sampled trips spent outside the server.
    round_trips: Histogram = Factory(Histogram)  # Of a statement that does nothing.
    fastest_round_trip_s: float | None = None  # Also before the start, when nothing is busy.
    trips: int = 0
    selects: int = 0  # Those that fetched the times, which the server counts as statements.
    examples: dict[str, str] = Factory(dict)  # SQL with real inputs.
    commit_count: int | None = None  # Where it is not that of `commits`.

    def up_to(self, later: MeasuredCounts) -> "Timings":
        return evolve(
            self,
            counts=later.statements,
            commit_count=later.commits,
            trips=later.trips,
            selects=later.selects,
        )


class Commit(NamedTuple):
    trade_id: int
    acknowledged_ms: int  # Run time.
    stamp_ms: int  # The time that a Trade-Result wrote on its trade; 0 for an order.


def pack_commits(commits: Sequence[tuple[int, int, int]]) -> bytes:
    if not commits:
        return b""
    # Neighbours differ little, so their differences shrink to a few bytes each.
    differences = np.diff(np.array(commits, "<i8").T, prepend=0)
    return len(commits).to_bytes(4, "little") + zlib.compress(differences.tobytes(), 1)


def count_commits(packed: bytes) -> int:
    return int.from_bytes(packed[:4], "little")


def unpack_commits(packed: bytes) -> list[Commit]:
    columns = np.frombuffer(zlib.decompress(packed[4:]), "<i8").reshape(3, -1).cumsum(axis=1)
    return [Commit(*row) for row in columns.T.tolist()]
