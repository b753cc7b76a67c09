"""A query's text, as statements and placeholders. No message repeats any of it.

The parser only tells where they are, and what a statement does. The text is sent as written.
"""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

import sqlglot
from sqlglot import Token, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from coordinator.scenario.own_sql import CREDENTIAL
from coordinator.scenario.values import Mistake
from shared.workload.queries import Input, Source

MOST_PLACEHOLDERS = 256  # In a statement.
LARGEST_INT = 10**18

# Only a choice may hold a quote, so nothing else can be mistaken for the end of a string.
_PLACEHOLDER = re.compile(r"(?i)\{ *(?:choice *:[^{}\r\n]*|\w+ *(?::[-+\w. ]*)?)\}")
_RANGE = re.compile(r"([-+]?[0-9]{1,19}) *\.\. *([-+]?[0-9]{1,19})")
_EXECUTABLE_COMMENT = re.compile(r"/\*[MT]?!")
_KNOWN = (
    "Use {account}, {customer}, {broker}, {symbol}, {trade}, {date}, {int:1..100} or {choice:a|b}."
)
_MOST_PASSES = 8
_STAND_IN = "0000"  # What the parser is given for a placeholder, as a number or a string.
_TEXTS = (Source.CHOICE, Source.SYMBOL, Source.DATE)
_MODIFIERS = {
    TokenType.INSERT: ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE"),
    TokenType.UPDATE: ("LOW_PRIORITY", "IGNORE"),
    TokenType.DELETE: ("LOW_PRIORITY", "QUICK", "IGNORE"),
}
_SECRET_NAME = re.compile(r"(?i)password|passwd|\bpwd")
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_RUNS_ON = re.compile(r"[\w.']")  # It would continue a number or a string.

logging.getLogger("sqlglot").disabled = True  # Its warnings quote the SQL.


class Parsed(NamedTuple):
    pieces: tuple[str, ...]  # Before, between and after the placeholders.
    inputs: tuple[Input, ...]
    tree: exp.Expr


class _Scan(NamedTuple):
    filled: str  # The text with a number in place of each placeholder, at the same length.
    tokens: list[Token]
    placeholders: list[re.Match[str]]


def statements_in(text: str, dialect: str) -> list[str]:
    """Each with the comments ahead of it, and without its semicolon."""
    found, start, has_words = [], 0, False
    for token in _scan(text, dialect).tokens:
        if token.token_type is not TokenType.SEMICOLON:
            has_words = True
            continue
        found += [text[start : token.start].strip()] if has_words else []
        start, has_words = token.end + 1, False
    return [*found, text[start:].strip()] if has_words else found


def parse(statement: str, dialect: str) -> Parsed:
    filled, tokens, placeholders = _scan(statement, dialect)
    if len(placeholders) > MOST_PLACEHOLDERS:
        raise Mistake(f"has over {MOST_PLACEHOLDERS} placeholders. Use fewer.")
    for at, problem in _misfits(filled, tokens):
        raise Mistake(f"has, {_place(statement, at)}, {problem}")
    inputs = tuple(_input(each) for each in placeholders)
    ends = [0, *(end for each in placeholders for end in each.span()), len(statement)]
    pieces = [statement[start:stop] for start, stop in zip(ends[::2], ends[1::2], strict=True)]
    # No value may join its neighbour to make a comment, an operator or another value.
    for place, each in enumerate(inputs):
        pieces[place] += " " if each.low < 0 and not pieces[place][-1:].isspace() else ""
        pieces[place + 1] = " " * bool(_RUNS_ON.match(pieces[place + 1])) + pieces[place + 1]
    # Nor may a comment take in what is sent after the statement.
    pieces[-1] += "\n" if filled[tokens[-1].end + 1 :].strip() else ""
    return Parsed(tuple(pieces), inputs, _tree(_for_parser(filled, tokens, placeholders), dialect))


def is_placeholder(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and node.name == _STAND_IN


def holds_password(text: str, dialect: str) -> bool:
    """A column such as `token` may be compared with another, or with a placeholder."""
    filled, tokens, placeholders = _scan(text, dialect)
    drawn, kept = {each.start() for each in placeholders}, list(text)
    for name, sign, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if sign.token_type is not TokenType.EQ:
            continue
        if value.start in drawn or (value.token_type in _NAMES and filled[value.start] != '"'):
            kept[sign.start] = " "
        elif value.token_type is TokenType.STRING and value.text and _SECRET_NAME.search(name.text):
            return True
    return bool(CREDENTIAL.search("".join(kept)))


def _scan(text: str, dialect: str) -> _Scan:
    """What only looks like a placeholder, within a string or a comment, is put back."""
    found = list(_PLACEHOLDER.finditer(text))
    for _ in range(_MOST_PASSES):
        filled = list(text)
        for each in found:
            filled[each.start() : each.end()] = "0".ljust(len(each[0]))
        try:
            tokens = sqlglot.tokenize("".join(filled), dialect)
        except SqlglotError:
            break
        numbers = {token.start for token in tokens if token.token_type is TokenType.NUMBER}
        if len(real := [each for each in found if each.start() in numbers]) == len(found):
            return _Scan("".join(filled), tokens, found)
        found = real
    raise Mistake("has a quote or a comment that is not closed. Close it.")


def _misfits(filled: str, tokens: list[Token]) -> Iterator[tuple[int, str]]:
    gaps = zip(
        [0, *(x.end + 1 for x in tokens)], [*(x.start for x in tokens), len(filled)], strict=True
    )
    for start, stop in gaps:
        if found := _EXECUTABLE_COMMENT.search(filled, start, stop):
            yield found.start(), "a comment that a server would execute. Write it as plain SQL."
    for token in tokens:
        if token.token_type is TokenType.L_BRACE:
            yield token.start, f"a brace that begins no placeholder. {_KNOWN}"


def _input(placeholder: re.Match[str]) -> Input:
    name, colon, rest = (part.strip() for part in placeholder[0][1:-1].partition(":"))
    source = next((each for each in Source if each == name.lower()), None)
    has = f"has, {_place(placeholder.string, placeholder.start())},"
    if source is Source.INT:
        ends = _RANGE.fullmatch(rest)
        if not (ends and -LARGEST_INT <= int(ends[1]) <= int(ends[2]) <= LARGEST_INT):
            raise Mistake(
                f"{has} a range that is none. Write {{int:LOW..HIGH}}, with the lower number "
                "first, and neither beyond 10^18."
            )
        return Input(source, int(ends[1]), int(ends[2]))
    if source is Source.CHOICE and rest:
        return Input(source, choices=tuple(each.strip() for each in rest.split("|")))
    if source is None or source is Source.CHOICE or colon:
        raise Mistake(f"{has} a placeholder that tipoc does not know. {_KNOWN}")
    return Input(source)


def _for_parser(filled: str, tokens: list[Token], placeholders: list[re.Match[str]]) -> str:
    """Of the same length. It lacks MySQL's modifiers, which the parser would take for tables."""
    text = list(filled)
    for found in placeholders:
        value = f"'{_STAND_IN}'" if _input(found).source in _TEXTS else _STAND_IN
        text[found.start() : found.end()] = value.ljust(len(found[0]))
    words = [each for each in tokens if each.token_type is not TokenType.HINT]
    for place, verb in enumerate(words):
        for each in words[place + 1 : place + 4]:
            word = filled[each.start : each.end + 1]
            if word.upper() not in _MODIFIERS.get(verb.token_type, ()):
                break
            text[each.start : each.end + 1] = " " * len(word)
    return "".join(text)


def _tree(filled: str, dialect: str) -> exp.Expr:
    where = ""
    try:
        return sqlglot.parse_one(filled, dialect=dialect)
    except ParseError as error:
        where = "".join(f" near line {x['line']}, column {x['col']}" for x in error.errors[:1])
    except Exception:  # Odd text can make it fail in any way.
        pass
    raise Mistake(
        f"has a syntax error{where}, or syntax that tipoc cannot read to see what it does. "
        "Correct it, or put that part in a view."
    )


def _place(text: str, at: int) -> str:
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return f"at line {line}, column {column}"
