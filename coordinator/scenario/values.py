"""What declares a key, and its readers: each turns what people type into one canonical form."""

import ipaddress
import math
import re
from collections.abc import Callable, Container, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any, get_args

import attrs
from attrs import frozen

from shared.base.phrases import SIZE_UNITS, format_size
from shared.base.redaction import quotable
from shared.workload.profiles import Skew

Reader = Callable[[Any], Any]
MOST_DIGITS = 30
# Marks a field whose keys stand in a table at the scenario's top, and not in its owner's.
AT_THE_TOP = "at the top"

_NUMBER = r"(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
_SECONDS_IN = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), Fraction(1, 1000)),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Fraction(1)),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), Fraction(60)),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), Fraction(3600)),
    **dict.fromkeys(("d", "day", "days"), Fraction(86400)),
}
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}


class Mistake(Exception):
    """What is wrong with a value, and its cure. The catcher adds the file, key and value."""


def require_short_numbers(value: Any) -> None:
    """TOML reads a hex number of any length, which Python will not turn into text."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, int) and abs(item) >= 10**MOST_DIGITS:
            raise Mistake(f"A number has at most {MOST_DIGITS} digits.")


def _word(value: Any) -> str:
    """A scalar as lower-case text; anything else as text that no reader accepts."""
    return str(value).strip().lower() if isinstance(value, str | int | float) else "?"


def _within(value: Any, low: float, high: float, show: Callable[[Any], str]) -> Any:
    if not low <= value <= high:
        raise Mistake(f"Give a value from {show(low)} to {show(high)}.")
    return value


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise Mistake("Give text, in quotes.")
    stripped = str(value).strip()
    if not stripped:
        raise Mistake("It is empty. Give a value, or leave the key out.")
    if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", stripped):
        raise Mistake("It holds a control character. Put text with backslashes in single quotes.")
    return stripped


def free_text(longest: int, lines: bool = False) -> Reader:
    """Words for people. They may be empty, so that --set can take them away."""

    def read(value: Any) -> str:
        if isinstance(value, str) and not value.strip():
            return ""
        if lines and isinstance(value, str):
            text(" ".join(value.split()))
            found = "\n".join(value.strip().splitlines())
        else:
            found = text(value)
        if len(found) > longest:
            raise Mistake(f"It has {len(found):,} characters. Give at most {longest:,}.")
        return found

    return read


def matching(pattern: str, cure: str) -> Reader:
    def read(value: Any) -> str:
        if not re.fullmatch(pattern, word := text(value)):
            raise Mistake(cure)
        return word

    return read


def boolean(value: Any) -> bool:
    if _word(value) not in _TRUTHS:
        raise Mistake("Write true or false.")
    return _TRUTHS[_word(value)]


def spelling(word: str) -> str:
    """What the spellings of one name have in common."""
    return re.sub(r"[\s_-]+", "_", word.strip().lower())


def one_of(*choices: str) -> Reader:
    def read(value: Any) -> str:
        word = "off" if value is False else spelling(_word(value))
        for choice in choices:
            if spelling(choice) == word:
                return choice
        raise Mistake(f"Use {'one of: ' if choices[1:] else ''}{', '.join(choices)}.")

    return read


def integer(low: int, high: int) -> Reader:
    def read(value: Any) -> int:
        # "1.000" in quotes is a thousand in much of the world.
        if not re.fullmatch(r"[+-]?\d{1,30}(_\d{3})*(\.0)?", word := _word(value)):
            raise Mistake(f"Give a whole number from {low} to {high}, in digits alone.")
        return int(_within(int(word.removesuffix(".0")), low, high, str))

    return read


def number(low: float, high: float, percent: bool = False) -> Reader:
    def read(value: Any) -> float:
        word = _word(value)
        try:
            found = float(word[:-1]) / 100 if percent and word.endswith("%") else float(word)
        except ValueError:
            found = math.nan
        if not math.isfinite(found):
            raise Mistake("Give a number, with a point for decimals and no other marks.")
        hint = ' For a percentage, write it as "5%".' if percent else ""
        if not low <= found <= high:
            raise Mistake(f"Give a value from {low:g} to {high:g}.{hint}")
        return found

    return read


def size(low: int, high: int) -> Reader:
    def read(value: Any) -> int:
        parts = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgtp])(?:i?b|i)?|b|bytes)?", _word(value))
        if not parts:
            raise Mistake('Write a size such as "100M", "1.5G" or "2T".')
        found = int(Fraction(parts[1]) * SIZE_UNITS.get((parts[2] or "").upper(), 1))
        if not parts[2] and found < low:
            raise Mistake(
                f"A bare number counts bytes, and the least is {format_size(low)}. "
                f'Add a unit, as in "{parts[1]}M" or "{parts[1]}G".'
            )
        return int(_within(found, low, high, format_size))

    return read


def duration(low: float, high: float) -> Reader:
    def read(value: Any) -> float:
        # Python writes a small float with an exponent, and init keeps a --set as a float.
        word = f"{Decimal(str(value)):f}" if isinstance(value, float) else _word(value)
        word += "s" if re.fullmatch(_NUMBER, word) else ""
        part = rf"({_NUMBER})\s*([a-z]+)\s*"
        parts = re.findall(part, word) if re.fullmatch(f"(?:{part}){{1,5}}", word) else []
        units = [unit for _, unit in parts]
        if not parts or not set(units) <= set(_SECONDS_IN):
            raise Mistake('Write seconds, or a time such as "500ms", "90s", "3m" or "1h 30m".')
        found = float(sum(Fraction(amount) * _SECONDS_IN[unit] for amount, unit in parts))
        return float(_within(found, low, high, lambda seconds: f"{seconds:g}s"))

    return read


def list_of(item: Reader, most: int) -> Reader:
    """Also reads one bare item, and items between commas, as a shell leaves them after --set."""

    def read(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            if re.search(r"(?<![^,\s\[])\d+,0\d\d\b", value):
                raise Mistake("A comma parts two entries. Write each number in digits alone.")
            value = [word for word in value.strip().strip("[]").split(",") if word.strip()]
        items = value if isinstance(value, list) else [value]
        if len(items) > most:
            raise Mistake(f"It has {len(items)} entries. Give at most {most}.")
        return tuple(map(item, items))

    return read


def table_of(names: Container[str], item: Reader, cure_for: Callable[[str], str]) -> Reader:
    """A reader of a TOML table. `cure_for` is given a name that is not among `names`."""

    def read(value: dict[str, Any]) -> dict[str, Any]:
        table = {}
        for given, each in value.items():
            if (name := spelling(given)) not in names:
                raise Mistake(f"{quotable(name, 'One name')} has no place here. {cure_for(name)}")
            if name in table:
                raise Mistake(f"{name} is given twice. Keep one.")
            require_short_numbers(each)
            try:
                table[name] = item(each)
            except Mistake as mistake:
                raise Mistake(f"For {name}: {mistake}") from None
        return table

    return read


def words(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(type(word) in (str, int) for word in value):
        raise Mistake('Give a list of words, such as ["--option", "value"]. No shell reads them.')
    if any("\0" in str(word) for word in value):
        raise Mistake("A word cannot hold a NUL character.")
    return tuple(map(str, value))


def host_and_port(address: str, default_port: int | None = None) -> tuple[str, int]:
    parts = re.fullmatch(r"(?:\[([^\]]+)\]|([\w.*-]+))(?::(\d{1,9}))?", address, re.ASCII)
    if not parts or not (parts[3] or default_port):
        raise Mistake("Write the address as HOST:PORT, with an IPv6 host in brackets: [::1]:4000.")
    if parts[1]:
        try:
            ipaddress.IPv6Address(parts[1])
        except ValueError:
            raise Mistake("What stands in brackets is not an IPv6 address.") from None
    port = int(parts[3] or default_port or 0)
    if not 0 < port < 2**16:
        raise Mistake("A port is a number from 1 to 65535.")
    return (parts[1] or parts[2]).lower(), port


def listen_address(scheme: str) -> Reader:
    """To `scheme` + HOST:PORT, whether or not the scheme was typed."""

    def read(value: Any) -> str:
        address = text(value).lower().removeprefix(scheme or "http://").rstrip("/")
        if "://" in address:
            raise Mistake(f"Write it as {scheme}ADDRESS:PORT.")
        host, port = host_and_port(address)
        host = {"*": "0.0.0.0", "localhost": "127.0.0.1"}.get(host, host)
        return f"{scheme}[{host}]:{port}" if ":" in host else f"{scheme}{host}:{port}"

    return read


def s3_uri(value: Any) -> str:
    uri = text(value)
    if "?" in uri or "@" in uri:
        raise Mistake(
            "The URI takes no options or keys. Keys come from the usual AWS settings, and the "
            "address from object_store.endpoint."
        )
    parts = re.fullmatch(r"(?i:s3)://([A-Za-z0-9][\w.-]{1,254})(/.*)?", uri, re.ASCII)
    if not parts:
        raise Mistake("Write it as s3://bucket/prefix.")
    folders = [folder for folder in (parts[2] or "").split("/") if folder]
    if re.search(r"[*\[\]#%\\]", uri) or {".", ".."} & set(folders):
        raise Mistake("Leave * [ ] # % \\ and dot folders out of the prefix: TiDB misreads them.")
    return "/".join([f"s3://{parts[1]}", *folders])


def http_url(value: Any) -> str:
    parts = re.fullmatch(r"(?i)(https?)://([^/@?]+)(/[^?@]*)?", text(value))
    if not parts:
        raise Mistake("Write it as http://HOST:PORT or https://HOST, with no keys in it.")
    host_and_port(parts[2], default_port=80)
    return f"{parts[1].lower()}://{parts[2]}{(parts[3] or '').rstrip('/')}"


def pd_addresses(value: Any) -> str:
    addresses = list_of(text, 16)(value)
    bare = [re.sub(r"(?i)^https?://|/+$", "", address) for address in addresses or [""]]
    for address in bare:
        host_and_port(address)
    return ",".join(bare)


@frozen
class Key:
    reader: Reader
    by_side: bool = True  # False for a pressure key that both sides of a comparison must share.
    free_text: bool = False  # It may hold a secret, so no message repeats its value.
    is_path: bool = False  # Relative to the file that gives it.
    bound: bool = False  # A later stage refuses a change since init.
    no_effect: bool = False  # On what a window measures, so two sides may differ in it.
    is_address: bool = False  # It always differs, so only how many are given is compared.
    # From any value but its default: how that departs from the standard workload, if it does.
    departure: Callable[[Any], str | None] | None = None
    modes: tuple[str, ...] = ()  # That read it, if not all do.
    skews: tuple[Skew, ...] = ()  # Of the profiles that read it, if not all do.


def declared_keys(kind: type, prefix: str = "") -> Iterator[tuple[str, Key]]:
    """Each field that is `Annotated` with a Key, in `kind` and its tables, by dotted name."""
    for field in attrs.fields(kind):
        if key := next((x for x in get_args(field.type) if isinstance(x, Key)), None):
            yield prefix + field.name, key
        elif AT_THE_TOP in (parts := get_args(field.type)):
            yield from declared_keys(parts[0], f"{field.name}.") if attrs.has(parts[0]) else ()
        elif isinstance(field.type, type) and attrs.has(field.type):
            yield from declared_keys(field.type, f"{prefix}{field.name}.")
