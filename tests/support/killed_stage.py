"""`tipoc`, which sends itself SIGKILL at a given point. A kill from outside might come too late.

Its first two arguments are `step NAME`, or `file PATH` for the moment when that file exists.
"""

import logging
import os
import signal
import sys
from pathlib import Path

from coordinator.cli import main


def kill_if(condition):
    if condition:
        os.kill(os.getpid(), signal.SIGKILL)


def at_step(name):
    def look(record):
        kill_if(record.getMessage() == f"Step {name} begins.")
        return True

    logging.getLogger("tipoc").addFilter(look)


def at_file(path):
    exists = Path(path).exists
    sys.addaudithook(lambda event, _: kill_if(event in ("open", "os.rename") and exists()))


if __name__ == "__main__":
    kind, point = sys.argv.pop(1), sys.argv.pop(1)
    {"step": at_step, "file": at_file}[kind](point)
    main()
