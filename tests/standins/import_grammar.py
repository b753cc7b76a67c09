"""The documented grammar of IMPORT INTO ... FROM a file."""

import re

from attrs import frozen

from tests.standins.sql_text import (
    FLAGS,
    NAME,
    STRING,
    TABLE,
    SqlError,
    name_of,
    split,
    string_of,
    syntax_error,
    table_of,
)

_STATEMENT = re.compile(
    rf"IMPORT\s+INTO\s+{TABLE}\s*(?:\((?P<fields>[^()]+)\)\s*)?(?:SET\s+(?P<set>.+?)\s+)?"
    rf"FROM\s+(?P<uri>{STRING})(?:\s+FORMAT\s+(?P<format>{STRING}))?(?:\s+WITH\s+(?P<with>.+))?",
    FLAGS,
)
_OPTIONS = {
    "checksum_table": STRING,
    "cloud_storage_uri": STRING,
    "detached": None,
    "disable_precheck": None,
    "disable_tikv_import_mode": None,
    "disk_quota": STRING,
    "max_write_speed": STRING,
    "thread": r"[1-9]\d*",
}
_DIALECT_OPTIONS = r"character_set|(fields|lines)_\w+_by|skip_rows|split_file"


@frozen
class ImportStatement:
    database: str
    table: str
    fields: list  # Column names and @variables; empty for all columns.
    assignments: dict
    uri: str
    options: dict


def parse_import(sql, session):
    match = _STATEMENT.fullmatch(sql)
    if not match:
        raise syntax_error(sql)
    if string_of(match["format"] or "'csv'").lower() != "csv":
        raise SqlError(8157, f"The FORMAT {match['format']} is not supported")
    fields = [name_of(field) for field in split(match["fields"] or "", ",")]
    assignments = {}
    for assignment in split(match["set"] or "", ","):
        if not (parts := re.fullmatch(rf"({NAME})\s*=\s*(.+)", assignment, FLAGS)):
            raise syntax_error(assignment)
        if name_of(parts[1]) in fields:
            raise SqlError(1110, f"Column {parts[1]} specified twice")
        assignments[name_of(parts[1])] = parts[2]
    options = _options(match["with"] or "")
    uri = string_of(match["uri"])
    return ImportStatement(*table_of(match, session), fields, assignments, uri, options)


def _options(text):
    options = {}
    for option in split(text, ","):
        if not (parts := re.fullmatch(r"(\w+)(?:\s*=\s*(.+))?", option, FLAGS)):
            raise syntax_error(option)
        name, value = parts[1].lower(), parts[2]
        if re.fullmatch(_DIALECT_OPTIONS, name):
            raise SqlError(1235, "This stand-in reads only the default CSV dialect")
        if name not in _OPTIONS:
            raise SqlError(8163, f"Unknown option {name}")
        if name in options:
            raise SqlError(8165, f"Option {name} specified more than once")
        if not re.fullmatch(_OPTIONS[name] or "", value or "", FLAGS):
            raise SqlError(8164, f"Invalid option value for {name}")
        options[name] = string_of(value) if _OPTIONS[name] == STRING else value
    return options
