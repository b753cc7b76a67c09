"""Reading statements, and writing the SQL that makes MariaDB give a chosen reply."""

import re

STRING = r"'(?:[^'\\]|\\.|'')*'"
NAME = r"(?:`(?:[^`]|``)+`|\w+)"
TABLE = rf"(?:(?P<database>{NAME})\.)?(?P<table>{NAME})"
FLAGS = re.IGNORECASE | re.DOTALL
_QUOTED = rf"""{STRING}|"(?:[^"\\]|\\.)*"|`[^`]*`"""
ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}


class SqlError(Exception):
    def __init__(self, number, message):
        super().__init__(message)
        self.number = number

    def signal(self):
        text = literal(str(self)[:512])
        return f"SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {self.number}, MESSAGE_TEXT = {text}"


def syntax_error(near):
    return SqlError(1064, f'You have an error in your SQL syntax near "{near}"')


def split(text, separator):
    """At each separator outside quotes and brackets."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(rf"{_QUOTED}|[(){separator}]", text, FLAGS):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == separator and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def without_strings(sql):
    return re.sub(STRING, "''", sql, flags=FLAGS)


def string_of(quoted):
    def unescaped(match):
        return "'" if match[0] == "''" else ESCAPES.get(match[1], match[1])

    return re.sub(r"\\(.)|''", unescaped, quoted[1:-1], flags=FLAGS)


def name_of(quoted):
    return quoted[1:-1].replace("``", "`") if quoted.startswith("`") else quoted


def table_of(match, session):
    return name_of(match["database"] or "") or session.database, name_of(match["table"])


def literal(value):
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(int(value))
    if hasattr(value, "year"):
        return f"TIMESTAMP'{value:%Y-%m-%d %H:%M:%S}'"
    return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"


def select(columns, rows):
    """A SELECT that returns these rows under these names."""

    def one(row):
        fields = (f"{literal(value)} AS `{name}`" for name, value in zip(columns, row, strict=True))
        return "SELECT " + ", ".join(fields)

    return " UNION ALL ".join(map(one, rows)) or one([None] * len(columns)) + " LIMIT 0"


def show(columns, rows, where):
    return f"SELECT * FROM ({select(columns, rows)}) AS shown {where or ''}"
