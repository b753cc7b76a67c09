"""IMPORT INTO's default CSV dialect, written apart from the product's reader and writer."""

import re

from tests.standins.sql_text import ESCAPES

_FIELD = re.compile(
    r'(?:"([^"\\]*(?:(?:\\.|"")[^"\\]*)*)"|([^",\\\r\n]*(?:\\.[^",\\\r\n]*)*))(,|[\r\n]+|\Z)', re.S
)
_ESCAPE = re.compile(r'\\(.)|""', re.S)


def _value(text):
    if text == r"\N":  # Even in quotes.
        return None
    if "\\" not in text and '"' not in text:
        return text
    return _ESCAPE.sub(lambda match: ESCAPES.get(match[1], match[1] or '"'), text)


def read_rows(text):
    row, offset = [], len(text) - len(text.lstrip("\r\n"))
    while offset < len(text) or row:
        field = _FIELD.match(text, offset)
        if not field:
            raise ValueError(f"syntax error: unexpected quote in the field at offset {offset}")
        quoted, bare, end = field.groups()
        row.append(_value(bare if quoted is None else quoted))
        offset = field.end()
        if end != ",":
            yield row
            row = []
