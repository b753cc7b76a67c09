"""Runs `tipoc` stages as child processes, and passes Ctrl-C on to the one at work."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from types import FrameType
from typing import NamedTuple

from coordinator.compare.sides import Side
from coordinator.evidence.codec import decode
from coordinator.evidence.findings import Judged
from coordinator.evidence.stage_names import StageName

_FORCE_COLOUR = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")  # Its lines are passed on.
# Errors are told from the JSON, and signposts are for those who run the stage by hand.
_NOT_PROGRESS = ("error: ", "Next:", "Evidence:", "Logs:")


class StageEnd(NamedTuple):
    status: int
    problems: list[str]


class StageProcesses:
    def __init__(self) -> None:
        self._interrupted = False
        self._child: subprocess.Popen[str] | None = None

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """A signal raises nothing by itself, so that what was measured is always written."""
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Honour nohup.
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._pass_on) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _pass_on(self, _number: int, _frame: FrameType | None) -> None:
        self._interrupted = True
        if self._child:
            self._child.terminate()  # A stage takes it as it takes Ctrl-C.

    def stop_if_interrupted(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt

    def run(
        self,
        stage: StageName,
        side: Side,
        options: Sequence[str],
        tell: Callable[[str], None] = lambda line: None,
    ) -> StageEnd:
        """`tell` is given each line of progress."""
        self.stop_if_interrupted()
        # -P: a folder of the user's that is named like one of our packages must not be imported.
        words = [sys.executable, "-P", "-m", "coordinator.cli", stage, "--json"]
        words += [f"--set={option}" for option in options]
        words += [f"--attempt-root={side.attempt.root}"] if side.attempt else []
        with TemporaryFile() as stdout:
            with subprocess.Popen(
                [*words, "--", str(side.file)],
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                env={k: v for k, v in os.environ.items() if k not in _FORCE_COLOUR},
            ) as child:
                self._child = child
                if self._interrupted:
                    child.terminate()
                for line in map(str.rstrip, child.stderr or ()):
                    if not line.startswith(_NOT_PROGRESS):
                        tell(line)
            self._child = None
            stdout.seek(0)
            with suppress(ValueError):  # A stage that was killed has printed nothing.
                return StageEnd(child.returncode, decode(json.load(stdout), Judged).failures)
        return StageEnd(child.returncode, [f"tipoc {stage} ended with status {child.returncode}."])
