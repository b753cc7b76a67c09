"""Keeps secrets out of everything that is shown or stored."""

import json
import logging
import re
from typing import Any
from urllib.parse import quote, quote_plus

HIDDEN = "***"
_SECRET_NAME = r"(?:password|passwd|secret[-_]?access[-_]?key|access[-_]?key|session[-_]?token)"
_CREDENTIALS = (
    re.compile(r"(://[^\s:/@\[]*:)[^\s/]+(?=@)"),
    re.compile(rf"({_SECRET_NAME}(?:[-_]id)?=)[^\s&'\"]+", re.IGNORECASE),
)
_spellings: tuple[str, ...] = ()


def remember(secret: str | None) -> None:
    """From now on, hide `secret` in this process, raw or encoded."""
    global _spellings
    if not secret or _occurs_by_chance(secret):
        return
    encoded = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    forms = {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], *encoded}
    forms |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in encoded}
    forms |= {quote(form, safe="") for form in encoded}
    _spellings = tuple(sorted({*_spellings, *forms}, key=len, reverse=True))


def _occurs_by_chance(secret: str) -> bool:
    """Such a secret is hidden only where it stands as a credential.

    To hide "benchmark" in every name, or "123456" in every hash and count, would spoil the
    evidence, and so give the secret away.
    """
    is_plain = secret.isalpha() or bool(re.fullmatch("[0-9a-f]+", secret))
    return len(secret) < (12 if is_plain else 6)


def redact(text: str) -> str:
    for spelling in _spellings:
        text = text.replace(spelling, HIDDEN)
    if "=" in text or "@" in text:
        for pattern in _CREDENTIALS:
            text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def redact_values(document: Any) -> Any:
    """A copy of a JSON-like document, with every text value redacted."""
    match document:
        case str():
            return redact(document)
        case dict():
            return {key: redact_values(value) for key, value in document.items()}
        case list() | tuple():
            return [redact_values(value) for value in document]
        case _:
            return document


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
