"""A user's commands: a side's `before`, and the events of a window."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence

from coordinator.attempt.console import Console
from coordinator.evidence.events import AnyEvent, CommandBegan, CommandEnded
from coordinator.evidence.window import EventResult
from coordinator.scenario.commands import Command
from coordinator.scenario.model import PressureEvent
from shared.base.clock import monotonic
from shared.base.redaction import HIDDEN

COMMAND_LIMIT_S = 3600.0
_LOGGED_BYTES = 2**16
_LOOK_EVERY_S = 0.05


def program_problems(key: str, commands: Iterable[Command]) -> list[str]:
    return [
        f"{key}: {_first_word(command)} is not a program that can be run. "
        "Give the program, then each argument, as a word of its own."
        for command in commands
        if command and not shutil.which(command[0])
    ]


def _first_word(command: Command) -> str:
    return "its first word" if command.program == HIDDEN else repr(command.program)


def run_command(
    words: Command, title: str, console: Console, stop: threading.Event | None = None
) -> tuple[int | None, str | None]:
    """Its exit status, and a sentence if it did not succeed."""
    subject, stop = f"{title}, {words.program},", stop or threading.Event()
    deadline_s = monotonic() + COMMAND_LIMIT_S
    # A server that the command starts would hold a pipe open, and hear this terminal's Ctrl-C.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return None, f"{subject} could not start: {error.strerror}."
        try:
            while (status := process.poll()) is None:
                if monotonic() > deadline_s:
                    return None, f"{subject} did not end within {COMMAND_LIMIT_S:g} s."
                if stop.wait(_LOOK_EVERY_S):
                    return None, f"{subject} was stopped with the run."
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            start = max(0, os.fstat(output.fileno()).st_size - _LOGGED_BYTES)
            if said := os.pread(output.fileno(), _LOGGED_BYTES, start):
                console.log(f"{subject} said: {words.masked_in(said.decode(errors='replace'))}")
    if status:
        return status, f"{subject} ended with status {status}. Its output is in logs/run.log."
    return status, None


class Events:
    """Runs each of a window's events at its second, in a thread of its own."""

    def __init__(
        self, events: Sequence[PressureEvent], console: Console, journal: Callable[[AnyEvent], None]
    ) -> None:
        self._events, self._console, self._journal = events, console, journal
        self._results: list[EventResult] = []
        self._begun: set[int] = set()
        self._threads: list[threading.Thread] = []
        self._window_over, self._stop = threading.Event(), threading.Event()

    @property
    def results(self) -> list[EventResult]:
        return sorted(self._results, key=lambda result: result.second)

    @property
    def skipped(self) -> list[str]:
        """Their names, once the window is over."""
        scheduled = self._events[: len(self._threads)] if self._window_over.is_set() else ()
        return [event.name for n, event in enumerate(scheduled) if n not in self._begun]

    def schedule(self, zero_s: float, reaches: Callable[[float], bool]) -> None:
        """`zero_s` is the monotonic time at which measuring begins.

        `reaches` says whether the window, as it then stands, lasts beyond a second.
        """
        for number in range(len(self._events)):
            self._threads.append(threading.Thread(target=self._run, args=[number, zero_s, reaches]))
            self._threads[-1].start()

    def finish(self) -> None:
        """Start no more, and wait for those under way: one may be bringing the server back."""
        self._window_over.set()
        for thread in self._threads:
            thread.join(1)
            if thread.is_alive():
                self._console.say("Waiting for an event's command to end.")
                thread.join()

    def close(self) -> None:
        self._stop.set()
        self.finish()

    def _run(self, number: int, zero_s: float, reaches: Callable[[float], bool]) -> None:
        event = self._events[number]
        if self._window_over.wait(zero_s + event.at - monotonic()) or not reaches(event.at):
            return
        self._begun.add(number)
        began_s = monotonic()
        self._journal(CommandBegan(event.name))
        self._console.say(f"Event at {event.at:g} s: {event.name}.")
        status, problem = run_command(event.command, "Its command", self._console, self._stop)
        self._journal(CommandEnded(event.name, status))
        self._results.append(
            EventResult(
                status,
                round(monotonic() - began_s, 3),
                problem,
                name=event.name,
                program=event.command.program,
                second=round(began_s - zero_s, 3),
            )
        )
