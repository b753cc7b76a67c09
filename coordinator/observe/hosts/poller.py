"""One source's thread, for which nobody waits."""

import logging
import math
import threading
from collections import deque
from contextlib import closing
from itertools import count
from time import thread_time
from typing import NamedTuple

from attrs import asdict

from coordinator.evidence.hosts import HostLoad, HostSecond
from coordinator.evidence.observation import Unreadable
from coordinator.targets.host_source import HostSource, Machine, NoReading
from shared.base.clock import monotonic
from shared.protocol.window import WindowPlan

_LATE_S = 0.5  # A reading that comes this much after a second's end is still that second's.
_log = logging.getLogger(__name__)


class Seen(NamedTuple):
    machine: Machine
    second: HostSecond


class Poller:
    def __init__(self, source: HostSource, plan: WindowPlan, core_share: float) -> None:
        """It skips readings so as to use no more than that share of a core."""
        self.source = source
        self.seen: deque[Seen] = deque()  # For the coordinator to take.
        self.readings = 0
        self.problem: Unreadable | None = None
        self._plan, self._core_share = plan, core_share
        self._stop = threading.Event()

    def start(self, measuring_s: float) -> None:
        self._measuring_s = measuring_s
        threading.Thread(target=self._poll, name="host", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _now_s(self) -> float:
        return monotonic() - self._measuring_s

    def _poll(self) -> None:
        source, rested_s = self.source, 0.0
        with closing(source):
            for moment_s in count(0, source.every_s):
                end_s = self._plan.duration_s  # The window may be told to finish meanwhile.
                is_last = moment_s >= end_s
                if is_last and source.is_sampled:
                    return
                if moment_s and not is_last and moment_s < max(rested_s, self._now_s() - _LATE_S):
                    continue
                if self._stop.wait(min(moment_s, end_s) - self._now_s()):
                    return
                cpu_s = thread_time()
                if not self._read(moment_s) or is_last:
                    return
                rested_s = moment_s + (thread_time() - cpu_s) / self._core_share

    def _read(self, moment_s: int) -> bool:
        """Whether it is worth asking again."""
        source = self.source
        try:
            for machine, load in source.read().items():
                self._keep(machine, load, moment_s)
        except NoReading as error:
            self.problem = Unreadable(source.what, str(error), error.grant)
            return not error.is_final
        except Exception as error:  # Whatever a machine answers, it may not fail the run.
            _log.info("reading %s", source.what, exc_info=True)
            self.problem = Unreadable(source.what, f"Reading it met a {type(error).__name__}.")
        return True

    def _keep(self, machine: Machine, load: HostLoad, moment_s: int) -> None:
        plan, at_s, figures = self._plan, self._now_s(), asdict(load)
        if self.source.is_sampled:
            until_s = min(moment_s + self.source.every_s, plan.duration_s)
            second, figures["seconds"] = math.ceil(until_s) - 1, until_s - moment_s
        elif at_s - plan.duration_s > max(1, load.seconds / 4):  # It would show the closeout.
            return
        else:
            second = plan.seconds - 1 if at_s >= plan.duration_s else math.floor(at_s - _LATE_S)
        if second >= 0 and figures["seconds"] > 0:
            rounded = {name: x and round(x, 3) for name, x in figures.items()}
            row = HostSecond(window=plan.number, second=second, address=machine.address, **rounded)
            self.seen.append(Seen(machine, row))
            self.readings += 1
