"""Stages under way, and workers started by hand."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

import psutil

from coordinator.attempt.folder import runtime_folder
from coordinator.fleet.listeners import monitor_socket, steering_socket
from shared.protocol.caller import Caller
from shared.protocol.messages import Rejected, Steer, Steered, View, Watch
from tests.support.cli import REPORT_FAULT
from tests.support.next_line import assert_next_parses
from tests.support.servers import ROOT, wait_until

FLEET_KEY = "a fleet key for tests"
OPEN_ENDED = 600  # The duration of a window that its test ends, with `finish`.


def settings(**values):
    """`--set` arguments, with a double underscore for a key's dot."""
    pairs = (f"{key.replace('__', '.')}={value}" for key, value in values.items())
    return [word for pair in pairs for word in ("--set", pair)]


def journal_of(run_folder):
    return [json.loads(line) for line in (run_folder / "events.jsonl").read_text().splitlines()]


def newest_run(tipoc):
    return max((tipoc.root / "runs").iterdir())


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Running:
    """A stage in the background, seen through its monitor socket."""

    def __init__(self, tipoc, process):
        self.tipoc, self.process = tipoc, process

    def snapshot(self):
        assert self.process.poll() is None, self.process.communicate()[1]
        if runtime := runtime_folder(self.tipoc.root):
            with closing(Caller(monitor_socket(runtime), None, View)) as caller:
                return (view := caller.ask(Watch(), 1)) and view.snapshot
        return None

    def until(self, condition, what="the fleet"):
        """The first snapshot that meets the condition."""
        return wait_until(lambda: (now := self.snapshot()) and condition(now) and now, 200, what)

    def until_second(self, second):
        """Wait until the window has been measuring for so long."""

        def reached(snapshot):
            window = snapshot["window"]
            return window and window["elapsed_s"] > window["warmup_s"] + second

        return self.until(reached, f"second {second}")

    def second(self):
        """The window's, now. A snapshot may be a fifth of a second old."""
        window = self.until(lambda now: now["window"], "a window")["window"]
        return window["elapsed_s"] - window["warmup_s"]

    def for_seconds(self, seconds):
        return self.until_second(self.second() + seconds)

    def until_a_second(self, condition, what):
        """Wait until the workers have reported a second, from now on, that meets the condition."""
        first = self.second() + 0.2

        def has_come(now):
            return any(x["second"] >= first and condition(x) for x in now["window"]["seconds"])

        return self.until(has_come, what)

    def until_outage(self):
        """Wait until the window has had one, however short."""
        return self.until(lambda now: any(x["outage"] for x in now["window"]["seconds"]), "outage")

    def until_working(self):
        return self.until_a_second(lambda x: x["statements"] and not x["outage"], "work")

    def until_idle(self):
        return self.until_a_second(lambda x: not (x["statements"] or x["in_flight"]), "no work")

    def until_measured(self, kind, least=1, figure="count"):
        def has_enough(now):
            return now["window"] and now["window"]["measured"][kind][figure] >= least

        return self.until(has_enough, f"{kind}'s {figure} to reach {least}")

    def steer(self, command):
        """As `tipoc-monitor --send` does, without the time that a process takes to start."""
        address = steering_socket(runtime_folder(self.tipoc.root))
        with closing(Caller(address, None, Steered | Rejected)) as caller:
            answer = caller.ask(Steer(command), 60)
        assert isinstance(answer, Steered), answer

    @property
    def is_open_ended(self):
        return f"pressure.duration={OPEN_ENDED}" in self.process.args

    def finish(self):
        """End the window within two seconds. A fixed run's receipt is then `partial`."""
        self.steer("finish")
        return self

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def receipt(self, status=0):
        stdout, stderr = self.process.communicate(timeout=200)
        self.stderr = stderr
        assert self.process.returncode == status, stderr
        assert "Traceback" not in stderr, stderr
        assert REPORT_FAULT not in stderr, stderr
        assert_next_parses(stderr, self.tipoc.folder_as_seen)
        return json.loads(stdout)


@contextmanager
def running(tipoc, stage, *arguments):
    with tipoc.start(stage, "--json", *arguments) as process:
        try:
            yield Running(tipoc, process)
        finally:
            process.kill()


@contextmanager
def lent_machine(address, log, processes=1, key=FLEET_KEY, env=None, prefix=(), source=ROOT):
    """A tipoc-worker, whose output goes to the file `log`."""
    command = [*prefix, sys.executable, "-m", "worker.cli", "--coordinator", address]
    env = os.environ | {"PYTHONPATH": str(source), "TIPOC_FLEET_KEY": key} | (env or {})
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*command, "--processes", str(processes)], env=env, cwd=log.parent, stderr=output
        )
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(30)
        finally:
            process.kill()
