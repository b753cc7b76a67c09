"""Where an attempt's tables were last seen, so that cleanup can tell gone from elsewhere."""

from contextlib import suppress
from pathlib import Path

from attrs import frozen

from coordinator.attempt.folder import LAST_SEEN, Attempt
from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.receipt import MANIFEST, Owner
from coordinator.evidence.run import RunManifest
from coordinator.scenario.urls import parse_url
from coordinator.scenario.values import Mistake
from coordinator.targets.target import Target
from shared.base.errors import Refusal


@frozen
class _Seen:
    addresses: list[str]
    database: str = ""


def _path(attempt: Attempt) -> Path:
    return attempt.root / LAST_SEEN


def record_seen(attempt: Attempt, target: Target) -> None:
    addresses = [each.address for each in target.topology.without_replicas.endpoints]
    seen = _Seen(addresses, target.database)
    if not target.private and seen != _recorded(attempt):
        write_parts(_path(attempt), Owner(attempt.id), seen)


def last_seen(attempt: Attempt) -> list[str]:
    """Addresses of front ends."""
    return _recorded(attempt).addresses or _by_evidence(attempt)


def was_seen_at(attempt: Attempt, target: Target) -> bool:
    """Whether this very database has held the attempt's tables, though it may hold none now."""
    seen = _recorded(attempt)
    is_there = any(each.address in seen.addresses for each in target.topology.endpoints)
    return target.private or (is_there and seen.database == target.database)


def _recorded(attempt: Attempt) -> _Seen:
    with suppress(Refusal):
        return read_part(_path(attempt), _Seen)
    return _Seen([])


def _by_evidence(attempt: Attempt) -> list[str]:
    """For an attempt without the record: the address in its last run's scenario, or in init's."""
    scenario = attempt.manifest.scenario
    for folder in attempt.run_folders():
        with suppress(Refusal):
            scenario = read_part(folder / MANIFEST, RunManifest).scenario
    with suppress(Mistake):
        return [scenario.target.socket or parse_url(url).address for url in scenario.target.url]
    return []
