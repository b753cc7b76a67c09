"""A scenario file or --set options, as dotted keys with values still as they were typed."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from coordinator.scenario.keys import TABLES, VARY, is_variable, may_hold_secret, reader_of
from coordinator.scenario.values import MOST_DIGITS, spelling
from shared.base.errors import Refusal
from shared.base.phrases import format_size
from shared.base.redaction import quotable

LONGEST_SCENARIO = 64 * 2**10
MOST_KEY_PARTS = 100
# The TOML parser's memory grows with the square of a key's parts, so they are counted first.
_TOO_MANY_PARTS = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+)""" f"{{{MOST_KEY_PARTS}}}"
)
_LONGEST_SHOWN = 120
_AS_TYPED = ("name", "label", "note", "compare.a.name", "compare.b.name")
_SIMPLE_WORD = re.compile(r"[\w.,%+-]{0,20}( \w{1,8})?")


@frozen
class Entry:
    key: str
    value: Any
    source: str  # The file's name, or the option that gave it.
    folder: Path  # Where its relative paths start.

    def __str__(self) -> str:
        if may_hold_secret(self.key) or not _is_simple(self.value):
            return f"{self.source}: {self.key}"
        shown = json.dumps(self.value, ensure_ascii=False)
        shown = shown if len(shown) <= _LONGEST_SHOWN else shown[:_LONGEST_SHOWN] + "..."
        return f"{self.source}: {self.key} = {shown}"


def _is_simple(value: Any) -> bool:
    """Numbers and short words. Anything else may be a secret under the wrong key."""
    return all(
        bool(_SIMPLE_WORD.fullmatch(item))
        if isinstance(item, str)
        else isinstance(item, int | float) and abs(item) < 10**MOST_DIGITS
        for item in (value if isinstance(value, list) else [value])
    )


def flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        key = prefix + ".".join(map(spelling, name.split(".")))
        may_be_table = key.startswith(VARY) or is_variable(key) or not reader_of(key)
        if isinstance(value, dict) and may_be_table and (value or key in TABLES):
            yield from flattened(value, f"{key}.")
        else:
            yield key, value


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_SCENARIO + 1)
    except OSError as error:
        raise Refusal(
            f"Cannot read the scenario {quotable(path, 'that was named')}: {error.strerror}. "
            'Name a TOML file; one that holds just size = "100M" will do.'
        ) from None
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > LONGEST_SCENARIO:
        raise Refusal(f"{path} is longer than a scenario may be: {format_size(LONGEST_SCENARIO)}.")
    return text


def _syntax_problem(path: Path, text: str, error: ValueError) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = (text.split("\n")[int(place[1]) - 1] if place else text.split("\n")[-1]).strip()
    cure = 'Write key = value, with text in straight quotes: size = "50G".'
    if re.search("overwrite|twice|redefine", str(error)):
        cure = "Give each key and each [table] only once."
    elif "\\" in line:
        cure = "Put text with backslashes in single quotes."
    elif re.search(r"[^\S \t]|[\u200b\ufeff]", text.replace("\n", "")):
        cure = "The file holds an invisible character, such as a no-break space. Retype the line."
    # The line is not shown, since it may hold a secret.
    return f"{path} is not valid TOML: {error}. {cure}"


def _require_short_keys(text: str, source: str) -> None:
    if _TOO_MANY_PARTS.search(text):
        raise Refusal(f"{source} has a key of over {MOST_KEY_PARTS} dotted parts. Correct it.")


def read_file(path: Path) -> list[Entry]:
    text = _text_of(path)
    _require_short_keys(text, str(path))
    try:
        pairs = list(flattened(tomllib.loads(text)))
    except ValueError as error:
        raise Refusal(_syntax_problem(path, text, error)) from None
    except RecursionError:
        raise Refusal(f"{path} nests its values too deeply to be a scenario.") from None
    return [Entry(key, value, str(path), path.absolute().parent) for key, value in pairs]


def _toml_or_bare(key: str, text: str) -> Any:
    try:
        (value,) = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        return text
    # A name such as 1.10 or 2025-03-01 is meant as it was typed.
    return text if spelling(key) in _AS_TYPED and not isinstance(value, str) else value


def as_toml(value: Any) -> str:
    """Plain data as `--set` takes it. JSON would do, but for its tables."""
    if isinstance(value, dict):
        rows = (f"{name} = {as_toml(item)}" for name, item in value.items() if item is not None)
        return f"{{{', '.join(rows)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def read_options(options: Sequence[str]) -> list[Entry]:
    """Of several values for one key, the last holds."""
    found: dict[str, Any] = {}
    problems = []
    for number, option in enumerate(options, 1):
        _require_short_keys(option[:LONGEST_SCENARIO], "--set")
        key, equals, text = option.partition("=")
        key = key.replace('"', "")  # As in sweep.vary."pressure.concurrency".
        if equals and re.fullmatch(r"(?:[\w.-]| (?!-))+", key) and len(option) <= LONGEST_SCENARIO:
            found.update(flattened({key: _toml_or_bare(key, text.strip())}))
        else:
            shown = key if reader_of(key) else f"number {number}"  # The rest may be a secret.
            problems.append(f"--set {shown}: write KEY=VALUE, such as pressure.concurrency=16.")
    if problems:
        raise Refusal(*problems)
    return [Entry(key, value, "--set", Path.cwd()) for key, value in found.items()]
