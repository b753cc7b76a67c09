"""Masks secrets in text from outside, such as a server's error or a command's output.

What tipoc writes itself is built without secrets, and is never searched for them.
"""

import json
import logging
import re
from urllib.parse import quote, quote_plus

HIDDEN = "***"
_SECRET_NAME = r"(?:password|passwd|secret[-_]?access[-_]?key|access[-_]?key|session[-_]?token)"
_CREDENTIALS = (
    re.compile(r"(://[^\s:/@\[]*:)[^\s/]+(?=@)"),
    re.compile(rf"({_SECRET_NAME}(?:[-_]id)?=)[^\s&'\"]+", re.IGNORECASE),
)
_PLAIN = re.compile(r"(?:[\w./~,+()\u0300-\u036f-]| (?!-)){1,300}")
# A server does not say which variables are text, and a password may be all digits.
_OF_A_SECRET = re.compile(
    r"(password|passwd|pwd|secret|credentials?|(^|[_.])(auth|pass|passphrase|pin|token|user)"
    r"|(?<!_for)(?<!_primary)(?<!_foreign)_key)$"
)
_OUR_LOGGERS = ("tipoc", "coordinator", "shared", "worker", "__main__")
_spellings: tuple[str, ...] = ()


def remember(secret: str | None) -> None:
    """From now on, have `redact` hide `secret`, raw or encoded."""
    global _spellings
    if not secret or occurs_by_chance(secret):
        return
    encoded = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    forms = {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], *encoded}
    forms |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in encoded}
    forms |= {quote(form, safe="") for form in encoded}
    _spellings = tuple(sorted({*_spellings, *forms}, key=len, reverse=True))


def occurs_by_chance(secret: str) -> bool:
    """Whether other text may hold the secret. It is then hidden only as a credential.

    To hide "benchmark" in every name, or "123456" in every count, would spoil the message,
    and so give the secret away.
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


def names_a_secret(variable: str) -> bool:
    return bool(_OF_A_SECRET.search(variable.lower()))


def quotable(typed: object, otherwise: str) -> str:
    """A name or path as it was typed, unless it may be a URL, a DSN or a command line."""
    return str(typed) if _PLAIN.fullmatch(str(typed)) else otherwise


class RedactingFormatter(logging.Formatter):
    """Masks a library's records, and tracebacks, which may quote a server."""

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.partition(".")[0] in _OUR_LOGGERS
        text = super().format(record)
        return text if is_ours and not record.exc_info else redact(text)
