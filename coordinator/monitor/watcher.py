"""Asks a stage for its snapshot, and says why when there is none."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from attrs import frozen

from coordinator.attempt.folder import numbered_folders, runtime_folder
from coordinator.evidence.codec import decode
from coordinator.evidence.receipt import MANIFEST
from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.fleet.listeners import monitor_socket
from coordinator.monitor.ending import (
    Ending,
    latest_at_work,
    latest_receipt,
    newest_beside,
    read_ending,
)
from shared.base.errors import Refusal, TipocError
from shared.protocol.caller import Caller, tcp_address
from shared.protocol.keys import Keys, ListenerKind
from shared.protocol.messages import View, Watch
from shared.protocol.wire import WrongVersion

EVERY_S = 1.0
PATIENCE_S = 3.0  # For a connection, and again for a reply.


@frozen
class Absence:
    reason: str
    ending: Ending | None = None  # Of the latest stage, if that ended during the watch.
    newer: Path | None = None  # An attempt that has followed the one that is watched.


Sighting = FleetSnapshot | Absence


class Watcher(ABC):
    def __init__(self) -> None:
        self._caller: Caller | None = None

    @abstractmethod
    def look(self) -> Sighting: ...

    def sightings(self) -> Iterator[Sighting]:
        """One sighting a second, for ever. A reader that falls behind is given no stale ones."""
        while True:
            due_s = time.monotonic() + EVERY_S
            yield self.look()
            time.sleep(max(0, due_s - time.monotonic()))

    def hang_up(self) -> None:
        if self._caller:
            self._caller.close()
        self._caller = None

    def _ask(self, address: str, keys: Keys | None, silence: str) -> Sighting:
        caller = self._caller = self._caller or Caller(address, keys, View)
        try:
            if view := caller.ask(Watch(), PATIENCE_S):
                return decode(view.snapshot, FleetSnapshot)
            if keys and caller.key_seems_wrong():
                silence = (
                    f"{address} turns this monitor away. Check that {ListenerKind.MONITOR.value} "
                    "is the coordinator's, and that the port is that of fleet.monitor_listen."
                )
        except WrongVersion as error:
            silence = f"The coordinator speaks {error}. Install the same tipoc here."
        except msgspec.ValidationError:
            silence = "The coordinator is of another release. Install the same tipoc here."
        self.hang_up()  # So that the next verdict rests on fresh handshakes.
        return Absence(silence)


class TcpWatcher(Watcher):
    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = tcp_address(address, "--connect")
        self._keys = Keys.for_listener(ListenerKind.MONITOR)
        self._caller = Caller(self._address, self._keys, View)

    def look(self) -> Sighting:
        silence = (
            f"Nothing answers at {self._address}. It does while `tipoc prepare` or `tipoc run` "
            "is at work with that address as its fleet.monitor_listen."
        )
        return self._ask(self._address, self._keys, silence)


class AttemptWatcher(Watcher):
    def __init__(self, root: Path, follows_newest: bool = False) -> None:
        super().__init__()
        self._root, self._follows_newest = root, follows_newest
        self._runtime: Path | None = None
        # The path and time of the receipt last read. One from before the watch is no news.
        self._read: tuple[Path, int] | None = None
        self._ending: Ending | None = None
        with suppress(OSError):
            self._read = self._latest_receipt()
        attempts = numbered_folders(root, "attempt-")
        if attempts and not (root / MANIFEST).exists():
            raise Refusal(f"{root} is a folder of attempts. Name one, such as {attempts[-1]}.")

    def look(self) -> Sighting:
        sighting = self._look()
        if self._follows_newest and isinstance(sighting, Absence):
            newest = latest_at_work(self._root)
            if newest != self._root:
                self._root = newest
                return self._look()
        return sighting

    def _look(self) -> Sighting:
        try:
            runtime = runtime_folder(self._root)
        except OSError as error:
            raise Refusal(
                f"Cannot read {error.filename}: {error.strerror}. Watch as the user who runs "
                "tipoc, or set fleet.monitor_listen and use --connect."
            ) from error
        if runtime != self._runtime:
            self.hang_up()
            self._runtime = runtime
        if runtime is None:
            return self._idle()
        silence = (
            f"The stage on {self._root} does not answer. It is starting, ending, stopped or "
            "killed, or it is init or cleanup, which have no fleet to watch."
        )
        sighting = self._ask(monitor_socket(runtime), None, silence)
        if not isinstance(sighting, Absence):
            self._read = None
        elif runtime_folder(self._root) != runtime:
            return self._look()  # The stage ended while it was being asked.
        return sighting

    def _idle(self) -> Absence:
        if not (self._root / MANIFEST).exists():
            return Absence(f"{self._root} holds no attempt. Check the path, or run `tipoc init`.")
        said = [f"No stage is at work on {self._root}. Start `tipoc prepare` or `tipoc run`."]
        if ending := self._latest_ending():
            outcome = ending.outcome.replace("failed", "FAILED", 1)
            said.insert(0, f"The last {ending.receipt.stage} {outcome}. {ending.dateline}")
        newest = newest_beside(self._root)
        newer = None if newest == self._root else newest
        if newer:
            said.append(f"{newer} is a newer attempt.")
        return Absence(" ".join(said), ending, newer)

    def _latest_receipt(self) -> tuple[Path, int]:
        path = latest_receipt(self._root)
        return path, path.stat().st_mtime_ns

    def _latest_ending(self) -> Ending | None:
        """From the files, since a stage may begin and fail between two looks."""
        try:
            if (latest := self._latest_receipt()) != self._read:
                self._read, self._ending = latest, None
                self._ending = read_ending(self._root, latest[0])
        except (OSError, TipocError):
            self._ending = None
        return self._ending
