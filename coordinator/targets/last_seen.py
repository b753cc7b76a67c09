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


def _path(attempt: Attempt) -> Path:
    return attempt.root / LAST_SEEN


def record_seen(attempt: Attempt, target: Target) -> None:
    addresses = [each.address for each in target.topology.without_replicas.endpoints]
    if not target.private and addresses != _recorded(attempt):
        write_parts(_path(attempt), Owner(attempt.id), _Seen(addresses))


def last_seen(attempt: Attempt) -> list[str]:
    """Addresses of front ends."""
    return _recorded(attempt) or _by_evidence(attempt)


def _recorded(attempt: Attempt) -> list[str]:
    with suppress(Refusal):
        return read_part(_path(attempt), _Seen).addresses
    return []


def _by_evidence(attempt: Attempt) -> list[str]:
    """For an attempt without the record: the address in its last run's scenario, or in init's."""
    scenario = attempt.manifest.scenario
    for folder in attempt.run_folders():
        with suppress(Refusal):
            scenario = read_part(folder / MANIFEST, RunManifest).scenario
    with suppress(Mistake):
        return [scenario.target.socket or parse_url(url).address for url in scenario.target.url]
    return []
