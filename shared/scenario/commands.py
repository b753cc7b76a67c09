"""Finds the secrets in a command that the user gave as a list of words."""

import re
from collections.abc import Sequence

from shared.redaction import HIDDEN, remember

_NAME = r"[\w.-]*(?:password|passwd|pwd|secret|token|api[-_]?key|access[-_]?key)(?:[-_]?key)?"
_VALUE = r"""'[^'\0]*'|"[^"\0]*"|[^\s\0]+"""  # Inside a word, which may be a whole script.
# Words are joined by NUL, which none can hold. A value that opens a word runs to its end.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(\0(?:-{_NAME}\0|-{_NAME}=|(?-i:-p)))([^\0]+)",
        rf"([\s\0](?:-{_NAME} +|{_NAME}=|(?-i:-p)))({_VALUE})",
        rf"(\b(?:IDENTIFIED BY|Bearer|Basic) +)({_VALUE})",
        r"([\s\0](?:-u|--user)[\s\0=]*[^\s\0:]+:)([^\s\0]+)",
    )
]


def without_secrets(words: Sequence[str]) -> list[str]:
    """What is found is also hidden from now on wherever else it turns up, as in their output."""

    def hide(found: re.Match[str]) -> str:
        remember(found[2].strip("'\""))
        return found[1] + HIDDEN

    text = "".join(f"\0{word}" for word in words)
    for pattern in _SECRETS:
        text = pattern.sub(hide, text)
    return text.split("\0")[1:]
