"""How many workers a stage starts on this machine."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address

from coordinator.scenario.derived import most_sessions, pressures
from coordinator.scenario.model import MOST_LOCAL_WORKERS, MOST_SESSIONS, Scenario
from coordinator.scenario.queries.declarations import lanes_of
from coordinator.scenario.urls import parse_url
from shared.base.host import usable_cores

# A session keeps at most one core of the server busy, and the driver needs up to a quarter of a
# core for each of those. So this many sessions, or cores of a local server, fill half a worker.
SESSIONS_FOR_A_WORKER = 2
# A loopback address may be a tunnel to a larger server, so a worker gets no more than this.
MOST_SESSIONS_ON_LOOPBACK = 8


def most_local_workers(scenario: Scenario) -> int:
    """Those that generate and verify a world. A run starts no more."""
    fleet = scenario.fleet
    if fleet.local_workers is not None:
        return fleet.local_workers
    return 0 if fleet.listen else min(usable_cores(), MOST_LOCAL_WORKERS)


def pressure_workers(scenario: Scenario) -> int:
    """The local workers of a run. All its windows share them, so its busiest one decides."""
    fleet, most = scenario.fleet, most_local_workers(scenario)
    if not chooses_workers(scenario):
        return most
    sessions = _peak_sessions(scenario)
    needed = math.ceil(sessions / SESSIONS_FOR_A_WORKER)
    if all(map(_names_loopback, _hosts(scenario))):
        for_the_cores = math.ceil(most / SESSIONS_FOR_A_WORKER)
        needed = min(needed, max(for_the_cores, math.ceil(sessions / MOST_SESSIONS_ON_LOOPBACK)))
    return min(most, max(needed, fleet.expect_workers or 1))


def chooses_workers(scenario: Scenario) -> bool:
    """Whether the number of local workers is left to tipoc."""
    return scenario.fleet.local_workers is None and not scenario.fleet.listen


def workers_of_both(sides: Sequence[Scenario]) -> int:
    """For a side of a comparison that leaves the number to tipoc. It follows one that does not."""
    named = [each.fleet.local_workers or 0 for each in sides if not each.fleet.listen]
    awaited = [each.fleet.expect_workers or 1 for each in sides if chooses_workers(each)]
    return max(max(named) or max(map(pressure_workers, sides)), *awaited)


def expected_workers(scenario: Scenario) -> int:
    """Of a run, on all machines."""
    return scenario.fleet.expect_workers or pressure_workers(scenario)


def _peak_sessions(scenario: Scenario) -> int:
    if scenario.pressure.mode == "manual" and scenario.pressure.concurrency:
        return MOST_SESSIONS  # It can be steered to any number.
    lanes = map(lanes_of, pressures(scenario))
    of_queries = max(sum(lane.settings.sessions or 0 for lane in each) for each in lanes)
    return most_sessions(scenario) + of_queries


def _hosts(scenario: Scenario) -> Iterator[str]:
    """Where sessions go over TCP. The private MariaDB has no URL."""
    target = scenario.target
    urls = [*(() if target.socket else target.url), *target.read_url]
    urls += (url for each in pressures(scenario) for x in lanes_of(each) for url in x.settings.url)
    return (parse_url(url).host for url in urls)


def _names_loopback(host: str) -> bool:
    """No name is looked up, so that the number follows from the scenario and the cores alone."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
