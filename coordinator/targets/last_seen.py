"""Where an attempt's tables were last seen, so that cleanup can tell gone from elsewhere."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from coordinator.attempt import Attempt
from coordinator.evidence.files import read_json, write_json
from shared.database import Endpoint
from shared.errors import Refusal
from shared.scenario.urls import parse_url
from shared.scenario.values import Mistake


def _path(attempt: Attempt) -> Path:
    return attempt.root / "last-seen.json"


def record_seen(attempt: Attempt, endpoints: Sequence[Endpoint]) -> None:
    addresses = [each.address for each in endpoints if not each.unix_socket]
    if addresses and addresses != _recorded(attempt):
        write_json(_path(attempt), {"attempt_id": attempt.id, "addresses": addresses})


def last_seen(attempt: Attempt) -> list[str]:
    """Addresses of front ends."""
    return _recorded(attempt) or _by_evidence(attempt)


def _recorded(attempt: Attempt) -> list[str]:
    with suppress(Refusal, KeyError, TypeError):
        return [str(each) for each in read_json(_path(attempt))["addresses"]]
    return []


def _by_evidence(attempt: Attempt) -> list[str]:
    """For an attempt without the record: the address in its last run's scenario, or in init's."""
    for folder in (*reversed(attempt.run_folders()), attempt.root):
        with suppress(Refusal, Mistake, KeyError, TypeError):
            urls = read_json(folder / "manifest.json")["scenario"]["target"]["url"]
            return [parse_url(url).address for url in urls]
    return []
