"""The store's keys go to another host in clear only if the scenario says that they may."""

from collections.abc import Mapping

from coordinator.scenario.model import IMPORT_INTO, Scenario
from coordinator.scenario.values import host_and_port
from coordinator.targets.target import Target
from shared.base.host import is_loopback

_OTHER_CURES = (
    'or give the nodes keys of their own and set object_store.server_credentials = "own", '
    'or write tls = "off" under [target] if the network may see them.'
)


def _is_guarded(scenario: Scenario) -> bool:
    return scenario.target.tls == "auto" and scenario.object_store.server_credentials == "send"


def import_key_problems(scenario: Scenario, target: Target) -> list[str]:
    """IMPORT INTO carries the keys in its text."""
    imports = scenario.object_store.uri and target.engine.import_executor(scenario) == IMPORT_INTO
    if not (imports and _is_guarded(scenario)):
        return []
    return [
        f"{each.address} offers no TLS, so the store's keys would reach it in clear. "
        f"Turn TLS on in TiDB, {_OTHER_CURES}"
        for each in target.topology.writers
        if each.tls == "off" and not is_loopback(each.host)
    ]


def br_key_problems(scenario: Scenario, pd: str, br_flags: Mapping[str, str]) -> list[str]:
    """BR hands the keys to the TiKV nodes."""
    hosts = (host_and_port(each.strip().rpartition("://")[2])[0] for each in pd.split(","))
    if not _is_guarded(scenario) or "--ca" in br_flags or all(map(is_loopback, hosts)):
        return []
    return [
        f"BR would send the store's keys in clear to the cluster at {pd}. "
        f"Give --ca, --cert and --key in baseline.extra_args, {_OTHER_CURES}"
    ]
