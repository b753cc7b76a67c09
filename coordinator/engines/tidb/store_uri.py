"""The object store as TiDB and BR are told of it."""

import re
from urllib.parse import quote, unquote, urlencode

from coordinator.scenario.model import StoreSettings
from shared.base.redaction import redact
from shared.object_store import StoreSpec, with_keys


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
