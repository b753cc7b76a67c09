"""Runs a TiUP component, and leaves no process of it behind."""

import os
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from attrs import frozen

from coordinator.engines.tidb.store_uri import safe_to_show
from coordinator.scenario.commands import Flags

_GRACE_S = 30  # An interrupted BR turns PD's schedulers back on.
_LINES_KEPT = 200
_NO_FLAGS = Flags()


@frozen
class TiupResult:
    status: int
    lines: tuple[str, ...]  # The last ones, free of secrets.

    @property
    def reason(self) -> str:
        errors = [line for line in self.lines if "Error:" in line]
        return (errors or self.lines or ["it said nothing"])[-1]


def run_tiup(
    arguments: Sequence[str],
    on_line: Callable[[str], None],
    environment: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
    private: Flags = _NO_FLAGS,
) -> TiupResult:
    """TiUP and the component inherit `descriptors`, and so any lock on them.

    The user's own flags, `private`, follow `arguments`, and their values are masked in the output.
    """
    lines: deque[str] = deque(maxlen=_LINES_KEPT)
    process = subprocess.Popen(
        ["tiup", *arguments, *private],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        pass_fds=descriptors,
        start_new_session=True,  # The component is TiUP's child: a group holds both.
        encoding="utf-8",
        errors="replace",
    )
    try:
        assert process.stdout
        for raw in process.stdout:
            if line := private.masked_in(safe_to_show(raw)):
                lines.append(line)
                on_line(line)
    except BaseException:
        _stop(process)
        raise
    process.stdout.close()
    return TiupResult(process.wait(), tuple(lines))


def _stop(process: subprocess.Popen[str]) -> None:
    try:
        with suppress(OSError, subprocess.TimeoutExpired):
            # TiUP would pass any other signal on, and a second one makes BR skip its tidying.
            os.killpg(process.pid, signal.SIGINT)
            process.communicate(timeout=_GRACE_S)
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
