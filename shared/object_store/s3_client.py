"""boto3 clients, their keys and retries, and their errors in plain words."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from time import monotonic
from typing import TYPE_CHECKING, Any

import boto3
from attrs import evolve
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as StoreUnreachable

from shared.base.redaction import redact, remember
from shared.object_store.model import StoreError, StoreSpec

PATIENCE_S = 60.0  # From a request's first failure.
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 4.0
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_CODES = {"RequestTimeout", "SlowDown"}

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_POOLED_CONNECTIONS = 64
_SESSION_LOCK = threading.Lock()  # Clients are thread-safe; the session that makes them is not.

_KEYS_CURE = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what those keys may do."
_CURES = {
    "AccessDenied": _KEYS_CURE,
    "ExpiredToken": "Renew the AWS session, then run the stage again.",
    "InvalidAccessKeyId": _KEYS_CURE,
    "NoSuchBucket": "Create the bucket, or correct object_store.uri.",
    "SignatureDoesNotMatch": _KEYS_CURE,
}
_GENERAL_CURE = "Check that the store is up, and object_store.endpoint, .region and .addressing."


@cache
def _session() -> boto3.Session:
    return boto3.Session()


def _endpoint_option(ignoring: bool | None) -> dict[str, Any]:
    """None leaves it to the AWS settings. botocore's stubs lack this option."""
    return {"ignore_configured_endpoint_urls": ignoring}


def configured_endpoint() -> str | None:
    """The store that this machine's AWS settings name in place of Amazon's, if any.

    Raises ValueError if they name something that is no URL.
    """

    def endpoint(ignoring: bool | None) -> str:
        # Unsigned, so that boto3 looks for no keys.
        config = Config(signature_version=UNSIGNED, **_endpoint_option(ignoring))
        return _session().client("s3", config=config).meta.endpoint_url

    try:
        with _SESSION_LOCK:
            found, amazons = endpoint(None), endpoint(True)
        return None if found == amazons else found
    except BotoCoreError:
        return None  # No client can be made from these settings, as the store's first use says.


def add_keys(spec: StoreSpec) -> StoreSpec:
    """Asked afresh each time, since the keys of an assumed role expire during a long load."""
    with explained(spec, "find keys for"), _SESSION_LOCK:
        credentials = _session().get_credentials()
        if credentials is None:
            raise StoreError(
                f"There are no keys for {spec.uri}. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            )
        keys = credentials.get_frozen_credentials()
        spec = evolve(
            spec,
            region=spec.region or _session().region_name,
            access_key=keys.access_key,
            secret_key=keys.secret_key,
            session_token=keys.token,
        )
    _remember_keys(spec)
    return spec


def _remember_keys(spec: StoreSpec) -> None:
    remember(spec.access_key)
    remember(spec.secret_key)
    remember(spec.session_token)


def client_for(spec: StoreSpec, *, patient: bool) -> "S3Client":
    _remember_keys(spec if spec.secret_key else add_keys(spec))
    with explained(spec, "open"), _SESSION_LOCK:
        return _client(evolve(spec, uri=""), patient)


@lru_cache(maxsize=4)
def _client(spec: StoreSpec, patient: bool) -> "S3Client":
    config = Config(
        retries={"mode": "standard", "total_max_attempts": 1 if patient else 3},
        connect_timeout=10 if patient else 3,
        read_timeout=60 if patient else 10,
        max_pool_connections=_POOLED_CONNECTIONS,
        # Some compatible stores refuse the CRC headers. Every part carries Content-MD5 instead.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        s3={"addressing_style": spec.addressing or ("path" if spec.endpoint else "auto")},
        # Keys that were handed over go only to the store that came with them.
        **_endpoint_option(True if spec.secret_key else None),
    )
    client = _session().client(
        "s3",
        endpoint_url=spec.endpoint,
        region_name=spec.region,
        aws_access_key_id=spec.access_key,
        aws_secret_access_key=spec.secret_key,
        aws_session_token=spec.session_token,
        config=config,
    )
    if patient:
        client.meta.events.register("needs-retry.s3", pause_before_retry)  # type: ignore[arg-type]
    return client


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def store_error(spec: StoreSpec, action: str, key: str, error: Exception) -> StoreError:
    code = error_code(error) if isinstance(error, ClientError) else ""
    place = spec.uri_of(key) + (f" at {spec.endpoint}" if spec.endpoint else "")
    return StoreError(
        f"tipoc itself, not the database server, could not {action} {place}: "
        f"{redact(str(error)).rstrip('.')}. {_CURES.get(code, _GENERAL_CURE)}"
    )


@contextmanager
def explained(spec: StoreSpec, action: str, key: str = "") -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, ValueError) as error:  # ValueError: a malformed endpoint.
        raise store_error(spec, action, key, error) from None  # The cause is not redacted.


def pause_before_retry(
    attempts: int,
    response: tuple[Any, dict[str, Any]] | None,
    caught_exception: Exception | None,
    request_dict: dict[str, Any],
    **_: object,
) -> float | None:
    """A handler of botocore's `needs-retry` event. None lets the outcome stand.

    botocore itself counts attempts against a shared quota, and not time.
    """
    if response is None:
        may_pass = isinstance(caught_exception, StoreUnreachable | HTTPClientError)
    else:
        http, parsed = response
        code = parsed.get("Error", {}).get("Code")
        may_pass = http.status_code in _PASSING_STATUSES or code in _PASSING_CODES
    if not may_pass:
        return None
    if monotonic() >= request_dict["context"].setdefault("give_up_s", monotonic() + PATIENCE_S):
        return None
    return random.uniform(0.5, 1) * min(LONGEST_PAUSE_S, FIRST_PAUSE_S * 2.0 ** min(attempts, 10))
