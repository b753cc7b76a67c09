import subprocess
import sys
import time

import pytest

from shared.base import clock
from tests.support.servers import ROOT


def test_sleep_is_told_once_and_a_thread_that_is_held_up_is_no_sleep(monkeypatch):
    def slept_s(before_s, awake_s, after_s):
        with monkeypatch.context() as patch:
            patch.setattr(clock, "monotonic", iter([before_s, after_s]).__next__)
            patch.setattr(time, "monotonic", lambda: awake_s)
            return detector.slept_s()

    detector = clock.SleepDetector()
    slept_s(100, 100, 100)
    assert slept_s(200, 200, 200) == 0
    assert slept_s(201, 201, 209) == 0
    assert slept_s(210, 210, 210) == 0
    assert slept_s(271, 211, 271) == 60
    assert slept_s(272, 212, 272) == 0


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="time namespaces are Linux's")
def test_the_clock_counts_what_the_kernel_takes_for_sleep():
    def ahead_s(*prefix):
        code = "import time; from shared.base.clock import monotonic as m; "
        command = [*prefix, sys.executable, "-c", f"{code} print(m() - time.monotonic())"]
        return float(subprocess.check_output(command, cwd=ROOT))

    slept_s = ahead_s("unshare", "--time", "--fork", "--boottime=86400") - ahead_s()
    assert slept_s == pytest.approx(86_400, abs=60)
