"""The monitor without its screen: JSON for programs, and plain lines for logs."""

import os
import select
import sys
from collections.abc import Iterable, Iterator

import click
import msgspec

from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.monitor.events import EventLog
from coordinator.monitor.watcher import Absence, Sighting, Watcher
from coordinator.monitor.words import clock, plain, summary
from shared.base.errors import Refusal


def has_screen() -> bool:
    # The screen reads its keys from stdin, and is drawn on stderr.
    return all(map(os.isatty, (0, 1, 2))) and os.environ.get("TERM") != "dumb"


def print_once(watcher: Watcher) -> None:
    sighting = watcher.look()
    if isinstance(sighting, Absence):
        raise Refusal(sighting.reason)
    print_json([sighting])


def print_json(sightings: Iterable[Sighting]) -> None:
    for snapshot in _snapshots(sightings):
        sys.stdout.buffer.write(msgspec.json.encode(snapshot) + b"\n")
        sys.stdout.buffer.flush()


def print_lines(sightings: Iterable[Sighting]) -> None:
    log = EventLog()
    for snapshot in _snapshots(sightings):
        for line in log.take(snapshot):
            click.echo(f"{clock(line.at_s):>7}  {plain(line.text)}")
        click.echo(f"{clock(snapshot.at_s):>7}  {plain(summary(snapshot))}")


def _snapshots(sightings: Iterable[Sighting]) -> Iterator[FleetSnapshot]:
    """Each spell of absence is told once, on stderr."""
    told = None
    for sighting in sightings:
        if not isinstance(sighting, Absence):
            told = None
            yield sighting
        elif _reader_has_left():
            return
        elif sighting != told:
            told = sighting
            click.echo(f"Waiting. {plain(sighting.reason)}", err=True)


def _reader_has_left() -> bool:
    """With no stage there is nothing to write, so no write would fail."""
    poller = select.poll()
    poller.register(sys.stdout, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))
