"""When to ask a store again. botocore counts attempts against a shared quota, and not time."""

import random
from time import monotonic
from typing import Any

from botocore.exceptions import ConnectionError as StoreUnreachable
from botocore.exceptions import HTTPClientError

PATIENCE_S = 60.0  # From a request's first failure.
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 4.0
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_CODES = {"RequestTimeout", "SlowDown"}


def pause_before_retry(
    attempts: int,
    response: tuple[Any, dict[str, Any]] | None,
    caught_exception: Exception | None,
    request_dict: dict[str, Any],
    **_: object,
) -> float | None:
    """A handler of botocore's `needs-retry` event. None lets the outcome stand."""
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
