"""Runs a command for as long as standard input stays open.

A stage holds the other end of that pipe, so the command ends with the stage, even after SIGKILL.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_S = 600  # A clean shutdown writes out the whole buffer pool.
BY_SIGNAL = 128  # Plus the signal's number is the exit status, as in a shell.


def _stop_at_end_of_input(child: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_S)
        return
    os.killpg(0, signal.SIGKILL)


def main(command: list[str]) -> int:
    assert os.getpgrp() == os.getpid(), "the keeper signals its whole group, so it must lead one"
    signal.signal(signal.SIGTERM, lambda *_: None)
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False)
    threading.Thread(target=_stop_at_end_of_input, args=(child,), daemon=True).start()
    status = child.wait()
    return BY_SIGNAL - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
