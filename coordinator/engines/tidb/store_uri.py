"""The object store as TiDB and BR are told of it, and whether its keys would go in clear."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlencode

from coordinator.scenario.model import IMPORT_INTO, Scenario, StoreSettings
from coordinator.scenario.values import host_and_port
from coordinator.targets.target import Target
from shared.base.host import is_loopback
from shared.base.redaction import redact
from shared.object_store import StoreSpec, with_keys

_OTHER_CURES = (
    'or give the nodes keys of their own and set object_store.server_credentials = "own", '
    'or write tls = "off" under [target] if the network may see them.'
)


def endpoint_for_server(settings: StoreSettings) -> str | None:
    return settings.server_endpoint or settings.endpoint


def keyless_uri(spec: StoreSpec, settings: StoreSettings, pattern: str = "") -> str:
    """Fit for a command line. `pattern` names the files under the spec's prefix."""
    endpoint = endpoint_for_server(settings)
    by_path = settings.addressing == "path" if settings.addressing else bool(endpoint)
    options = {
        "endpoint": endpoint,
        # Its default differs between releases.
        "force-path-style": "true" if by_path else "false",
        "region": spec.region,
        "provider": settings.provider,
        "role-arn": settings.role_arn,
        "external-id": settings.external_id,
    }
    path = (quote(spec.prefix) + pattern).rstrip("/")
    return f"s3://{spec.bucket}/{path}?{_query(options)}"


def uri_for_sql(spec: StoreSpec, settings: StoreSettings, pattern: str = "") -> str:
    """It holds this machine's keys, unless the server uses its own."""
    if settings.server_credentials == "own":
        return keyless_uri(spec, settings, pattern)
    spec = with_keys(spec)
    keys = {
        "access-key": spec.access_key,
        "secret-access-key": spec.secret_key,
        "session-token": spec.session_token,
    }
    return f"{keyless_uri(spec, settings, pattern)}&{_query(keys)}"


def _query(options: dict[str, str | None]) -> str:
    # TiDB reads a plus as a plus, so a space must not become one.
    return urlencode({name: value for name, value in options.items() if value}, quote_via=quote)


def place_in(uri: str) -> str:
    """Without the query, which TiDB masks and encodes anew."""
    return unquote(uri.partition("?")[0])


def safe_to_show(message: object) -> str:
    """A server's message may echo a URI, and may cut it off in the middle of a key."""
    return redact(re.sub(r"(s3://[^\s?]*)\?\S*", r"\1", str(message))).strip().rstrip(".")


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
