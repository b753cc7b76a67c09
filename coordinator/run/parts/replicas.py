"""The part that waits for replicas and standbys, and gives each address its figures."""

from attrs import evolve

from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import AddressFigures, WindowResult
from coordinator.run.figures import latency_of
from coordinator.run.parts.counters import without_own_selects
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.parts.replica_lag import Lag, LagWatch
from coordinator.run.parts.replica_wait import ReplicaWait, RowCount
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.targets.target import Target
from shared.protocol.tallies import AddressTally


class Replicas(Part):
    def __init__(self, setup: WindowSetup, target: Target, wait: ReplicaWait) -> None:
        self._setup, self._target, self._wait = setup, target, wait
        self._row_counts: dict[str, RowCount] = {}  # Of the replicas with stale reads.

    def before(self) -> None:
        topology, is_first = self._target.topology, self._setup.number == 1
        copies = dict.fromkeys((*topology.replicas, *(topology.standbys if is_first else ())))
        self._setup.lost.update(self._wait.until_caught_up(copies, may_lose=not is_first))

    def open(self, window: WindowState) -> None:
        super().open(window)
        self._lag = LagWatch(lambda: self._target.topology, window.plan)

    def start(self, measuring_s: float) -> None:
        self._lag.start(measuring_s)

    def finish(self) -> None:
        self.close()

    def audit(self, checks: list[CheckResult], totals: FleetTotals) -> None:
        stale = {address for address, each in totals.addresses.items() if each.stale_reads}
        doubted = (each for each in self._target.topology.replicas if each.address in stale)
        self._row_counts = {each.address: self._wait.count_rows(each) for each in doubted}

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        """A standby that has taken work over gets its figures too."""
        topology = self.window.plan.sessions.topology
        if not topology.replicas:
            return result
        tallies, replicas = totals.addresses, [each.address for each in topology.replicas]
        lags = self._lag.lags(result.throughput.elapsed_seconds)
        in_all = sum(tally.transactions for tally in tallies.values())

        def figures_of(address: str) -> AddressFigures:
            tally, lag = tallies.get(address, AddressTally()), lags.get(address, Lag(1, []))
            count = self._row_counts.get(address, RowCount())
            has_no_lag = address in replicas and address not in lags
            return AddressFigures(
                address=address,
                role="replica" if address in replicas else "primary",
                transactions=tally.transactions,
                share=round(tally.transactions / max(1, in_all), 5),
                latency_ms=latency_of(tally.latency),
                stale_reads=tally.stale_reads,
                missing_rows=count.missing,
                not_counted=count.not_counted,
                lag_every_s=lag.every_s,
                lag_seconds=lag.seconds,
                lag_reason="the mix makes no new trade to measure it by" if has_no_lag else None,
            )

        addresses = dict.fromkeys([*(x.address for x in topology.writers), *replicas, *tallies])
        result = without_own_selects(result, self._lag.selects)
        return evolve(result, addresses=[*map(figures_of, addresses)])

    def close(self) -> None:
        self._lag.close()
