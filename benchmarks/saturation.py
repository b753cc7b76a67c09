"""Whether a driver, and not the stand-in that answers it, set the pace."""

from time import monotonic, sleep

import psutil
from attrs import frozen

from benchmarks.watching import cpu_s

LEAST_BUSY = 0.95
LEAST_SPARE = 0.05


@frozen
class Load:
    """Each is a share of the measured time."""

    driver_busy: float  # Of the time for which a hypervisor left it its core.
    stand_in_spare: float

    @property
    def problem(self):
        """None if the driver was saturated."""
        if self.driver_busy < LEAST_BUSY:
            return f"it kept its core only {self.driver_busy:.1%} busy"
        if self.stand_in_spare < LEAST_SPARE:
            return f"the stand-in had only {self.stand_in_spare:.1%} of its time to spare"
        return None


def watch(processes, core, stand_in, seconds):
    def read():
        stolen_s = psutil.cpu_times(percpu=True)[core].steal
        return monotonic(), stolen_s, cpu_s(*processes), stand_in.spare_s

    first = read()
    sleep(seconds)
    took_s, stolen_s, used_s, spare_s = (b - a for a, b in zip(first, read(), strict=True))
    return Load(used_s / (took_s - stolen_s), spare_s / took_s)
