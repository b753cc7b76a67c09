"""A user's SQL as tokens, in each way that a server may read it."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal

from attrs import frozen

Kind = Literal["word", "name", "text", "variable", "sign", "group"]

_TOKEN = re.compile(
    r"""(?P<skipped>\s+|(?:\#|--(?=\s|\Z))[^\n]*)
    |(?P<opening>/\*(?:M?!\d*|T!(?:\[[\w,]*\])?))
    |(?P<comment>/\*.*?\*/)
    |(?P<quoted>`(?:[^`]|``)*+`|'(?:[^'\\]|\\[^']|'')*+'|"(?:[^"\\]|\\[^"]|"")*+")
    |(?P<variable>@@?[\w$.]*)
    |(?P<word>\d+\.\d*|[\w$]+)
    |(?P<unclosed>['"`]|/\*)
    |(?P<sign>\*/|:=|.)""",
    re.VERBOSE | re.DOTALL,
)
# MariaDB skips a comment for MySQL 5.7 or later, and every server one for a later version.
_RUN_BY_ALL = re.compile(r"/\*!(?:[34]\d{4}|50[0-6]\d\d)?")
_MOST_CONDITIONS = 4
_DEEPEST = 32


class NotAllowed(Exception):
    """Its sentence holds none of the user's text, which may hold a secret."""

    def __init__(self, sentence: str, at: int | None = None) -> None:
        super().__init__(sentence)
        self.sentence, self.at = sentence, at


@frozen
class Token:
    kind: Kind
    value: str  # Without its quotes.
    at: int
    inner: tuple["Token", ...] = ()  # What a group has between its parentheses.

    @property
    def key(self) -> str:
        """What it is as a keyword or a sign. Anything in quotes is neither."""
        return self.value.upper() if self.kind in ("word", "sign") else ""


def readings(sql: str) -> Iterator[tuple[Token, ...]]:
    """One server runs what an executable comment holds, and another skips it."""
    tokens = list(_tokens(sql))
    conditions = sorted({condition for _, condition in tokens if condition})
    if len(conditions) > _MOST_CONDITIONS:
        raise NotAllowed("has too many kinds of executable comment. Write it for your server.")
    for choice in product((True, False), repeat=len(conditions)):
        is_run = {"": True, **dict(zip(conditions, choice, strict=True))}
        yield grouped([token for token, condition in tokens if is_run[condition]])


def _tokens(sql: str) -> Iterator[tuple[Token, str]]:
    """Each token with the opening of its comment, if only some servers run that."""
    opening, condition, dot_ends = "", "", -1
    for found in _TOKEN.finditer(sql):
        kind, text, at = found.lastgroup, found[0], found.start()
        if kind == "unclosed":
            raise NotAllowed(
                "has a quote or a comment that is not closed, or a backslash before a quote. "
                "Write a quote within text twice.",
                at,
            )
        if opening and text == "*/":
            opening = condition = ""
        elif opening and ("/*" in text or "*/" in text):
            raise NotAllowed("has a comment's sign within an executable comment. Remove it.", at)
        elif kind == "opening":
            opening, condition = text, "" if _RUN_BY_ALL.fullmatch(text) else text
        elif kind == "quoted":
            value = text[1:-1].replace(text[0] * 2, text[0])
            yield Token("name" if text[0] == "`" else "text", value, at), condition
        elif kind == "word":  # After a dot, even a keyword is a name.
            yield Token("name" if at == dot_ends else "word", text, at), condition
        elif kind == "variable":
            yield Token("variable", text, at), condition
        elif kind == "sign":
            dot_ends = found.end() if text == "." else -1
            yield Token("sign", text, at), condition
    if opening:
        raise NotAllowed("has a comment that is not closed. Close it.")


def grouped(tokens: Sequence[Token]) -> tuple[Token, ...]:
    levels: list[list[Token]] = [[]]
    for token in tokens:
        if token.key == "(":
            levels.append([token])
        elif token.key == ")" and len(levels) > 1:
            first, *inner = levels.pop()
            levels[-1].append(Token("group", "", first.at, tuple(inner)))
        elif token.key == ")" or (token.key == ";" and len(levels) > 1):
            raise NotAllowed("has parentheses that do not match. Correct them.", token.at)
        else:
            levels[-1].append(token)
        if len(levels) > _DEEPEST:
            raise NotAllowed("nests its parentheses too deeply. Simplify it.", token.at)
    if len(levels) > 1:
        raise NotAllowed("has parentheses that do not match. Correct them.", levels[-1][0].at)
    return tuple(levels[0])


class Cursor:
    """A place among tokens. A phrase is keywords and signs, parted by spaces."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens, self._place = tokens, 0

    def __bool__(self) -> bool:
        return self._place < len(self._tokens)

    def peek(self, ahead: int = 0) -> Token:
        """Past the end, it is a sign that matches nothing."""
        if self._place + ahead < len(self._tokens):
            return self._tokens[self._place + ahead]
        return Token("sign", "", self._tokens[-1].at if self._tokens else 0)

    def next(self) -> Token:
        token = self.peek()
        self._place += 1
        return token

    def sees(self, *phrases: str) -> str:
        """The first of them that comes next, or else an empty text."""
        for phrase in phrases:
            if all(self.peek(n).key == word for n, word in enumerate(phrase.split())):
                return phrase
        return ""

    def take(self, *phrases: str) -> str:
        phrase = self.sees(*phrases)
        self._place += len(phrase.split())
        return phrase

    def until(self, *phrases: str) -> "Cursor":
        """Takes all that comes before one of them, or all that is left."""
        start = self._place
        while self and not self.sees(*phrases):
            self._place += 1
        return Cursor(self._tokens[start : self._place])

    def parts(self, sign: str) -> Iterator["Cursor"]:
        while self:
            yield self.until(sign)
            self.take(sign)

    def refusal(self, sentence: str) -> NotAllowed:
        return NotAllowed(sentence, self.peek().at)
