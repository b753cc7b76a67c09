"""All the observers of one window, and what they have seen so far."""

import math
from collections.abc import Callable, Collection, Sequence

from coordinator.analysis.verdict.gaps import WAITING_MS
from coordinator.evidence.observation import ServerActivity, ServerSecond, StallActivity
from coordinator.evidence.side_files import Second
from coordinator.evidence.window import Stall
from coordinator.observe.hosts.local import LocalMachine
from coordinator.observe.observer import Observer
from coordinator.observe.totals import ServerTotals
from coordinator.targets.host_source import HostSource
from coordinator.targets.target import Target
from shared.base.host import is_this_machine
from shared.protocol.window import WindowPlan

MOST_STALLS = 20


class ServerWatch:
    def __init__(
        self, target: Target, plan: WindowPlan, session_names: Callable[[], Sequence[str]]
    ) -> None:
        readers = target.engine.readers(session_names)
        self._observers = [Observer(each, reader, plan) for each, reader in readers.items()]
        self._topology, self._every_s = target.topology, self._observers[0].reader.every_s
        self._readers = readers
        self._totals = ServerTotals()
        self._while_waiting: list[ServerSecond] = []  # Only those can be a stall's.

    def start(self, measuring_s: float) -> None:
        for observer in self._observers:
            observer.start(measuring_s)

    def close(self) -> None:
        for observer in self._observers:
            observer.stop()

    def host_sources(self) -> list[HostSource]:
        """What shows the servers' machines with no setting."""
        sources = [x for each, reader in self._readers.items() if (x := reader.host_source(each))]
        here = {x.address for x in self._readers if x.unix_socket or is_this_machine(x.host)}
        writers = {each.address for each in self._topology.writers}
        observers = [each for each in self._observers if each.address in here]
        observers.sort(key=lambda each: each.address not in writers)
        local = LocalMachine(lambda: [each.local_server for each in observers])
        return [local, *sources] if observers else sources

    @property
    def local_addresses(self) -> list[str]:
        return [each.address for each in self._observers if each.local_server]

    @property
    def latest(self) -> list[ServerSecond]:
        return [second for each in self._observers if (second := each.latest)]

    @property
    def selects(self) -> int:
        """Of the observers, on the servers whose statements are counted."""
        counted = {each.address for each in (*self._topology.writers, *self._topology.replicas)}
        return sum(each.selects for each in self._observers if each.address in counted)

    @property
    def long_waits_s(self) -> dict[str, float]:
        """By id: the time that executions went on taking once they had run long."""
        return {id: n * self._every_s for id, n in self._totals.long_statements.items()}

    def take(
        self, measured: Sequence[Second], writers: Collection[str] | None, to_the_end: bool
    ) -> list[ServerSecond]:
        """The new seconds, as far as the workers have reported theirs."""
        taken, before = [], math.inf if to_the_end else len(measured)
        for observer in self._observers:
            while observer.seconds and observer.seconds[0].second < before:
                taken.append(observer.seconds.popleft())
        if not taken:
            return []
        topology = self._topology.with_writers(writers) if writers else self._topology
        counted = {each.address for each in topology.primaries.one_for_each_server}
        for each in taken:
            if each.address not in counted and len(self._observers) > 1:
                self._totals.add_peaks(each, ["replica_lag_s"])
                continue
            self._totals.add(each)
            for fleet in measured[each.second : each.second + 1]:
                if fleet.held_back or fleet.oldest_in_flight_ms >= WAITING_MS:
                    self._while_waiting.append(each)
        return sorted(taken, key=lambda each: each.second)

    def activity(
        self, stalls: Sequence[Stall], other_statements: int | None, own_selects: int
    ) -> ServerActivity:
        totals, observers = self._totals, self._observers
        unreadable = [x for each in observers for x in list(each.reader.unreadable.values())]
        unreadable += [each.problem for each in observers if each.problem]
        longest = sorted(stalls, key=lambda stall: -stall.seconds)[:MOST_STALLS]
        figures = totals.figures()
        figures.setdefault("other_statements", other_statements)
        return ServerActivity(
            **figures,
            reading_every_s=self._every_s,
            observer_statements=own_selects,
            blockers=totals.blockers(),
            others=totals.others(),
            stalls=[self._during(stall) for stall in stalls if stall in longest],
            nodes=observers[0].reader.nodes,
            unreadable=list({each.what: each for each in unreadable}.values()),
        )

    def _during(self, stall: Stall) -> StallActivity:
        """A reading that was overdue came when a frozen server thawed, and tells nothing."""
        totals = ServerTotals(
            each
            for each in self._while_waiting
            if 0 <= each.second - stall.second < stall.seconds
            and each.seconds < self._every_s + 0.9
        )
        return StallActivity(
            second=stall.second,
            readings=totals.readings,
            blockers=totals.blockers(),
            **totals.figures(),
        )
