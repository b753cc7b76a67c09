"""Generates docs/reference.md from the code. `make reference` runs it.

A meaning is taken from where its name is declared: the comment above a key, the comment after a
field, a docstring, an option's or a metric's help, or a check's claim.
"""

import ast
import inspect
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cache
from importlib import import_module
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import attrs
import click
import msgspec
from msgspec import inspect as types

from coordinator.audit.catalog import LOAD_CHECKS, RUN_CHECKS
from coordinator.audit.tallies import TALLY_CHECKS
from coordinator.evidence import schema
from coordinator.evidence.experiments import Trial
from coordinator.evidence.hosts import HostSecond
from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.side_files import IntervalFile, Second, SideFiles, TypeSecond
from coordinator.evidence.snapshot import LATENCY_BOUNDS_S, FleetSnapshot
from coordinator.fleet.metrics import SnapshotCollector
from coordinator.guard import comparison, judge, together
from coordinator.guard.run import figures, outcome, windows
from coordinator.results.diff import Diff
from coordinator.results.rows import Row
from coordinator.scenario.keys import KEYS, QUERY_KEYS, SIDE_KEYS
from coordinator.scenario.model import Scenario, Variant
from coordinator.scenario.queries.analytics import ANALYTICS
from coordinator.scenario.query_keys import AnalyticsSettings, QuerySettings
from coordinator.scenario.row_keys import read_one_limit
from coordinator.scenario.sql import options as sql_options
from coordinator.scenario.sql import postgresql as postgresql_sql
from coordinator.scenario.values import Key
from shared.base.finding_codes import REGISTRY
from shared.base.phrases import format_size
from shared.workload.profiles import PROFILES
from shared.workload.transaction_types import STANDARD_TYPES

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "reference.md"
_SIMPLE_TYPES = {
    types.IntType: "integer",
    types.FloatType: "number",
    types.StrType: "text",
    types.BoolType: "boolean",
    types.NoneType: "null",
}


def table(header: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [header.split(", "), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    first, *rest = (re.sub(" +", " ", f"| {' | '.join(line)} |") for line in lines)
    return "\n".join([first, "|---" * len(lines[0]) + "|", *rest])


def names(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def summary(documented: object) -> str:
    return " ".join((documented.__doc__ or "").split("\n\n")[0].split())


@cache
def comments(kind: type) -> dict[str, tuple[str, str]]:
    """For each field that the class itself declares: the comments above it, and after it."""
    source = inspect.getsource(kind)
    lines, found = source.splitlines(), {}
    for node in ast.parse(source).body[0].body:
        if isinstance(node, ast.AnnAssign):
            before = (line.strip() for line in reversed(lines[: node.lineno - 1]))
            above = [line[2:] for line in takewhile(lambda line: line.startswith("# "), before)]
            after = lines[node.end_lineno - 1].partition("  # ")[2]
            found[node.target.id] = " ".join(reversed(above)), after
    return found


def commands() -> Iterator[str]:
    def sections(name: str, command: click.Command) -> Iterator[str]:
        if isinstance(command, click.Group):
            for each in command.list_commands(click.Context(command)):
                yield from sections(f"{name} {each}", command.commands[each])
            return
        context = click.Context(command)
        options = (each for each in command.params if isinstance(each, click.Option))
        records = (each.get_help_record(context) for each in options)
        yield f"### {name}"
        yield f"`{' '.join([name, *command.collect_usage_pieces(context)])}`"
        yield " ".join(command.help.split("\n\n")[0].split())
        yield table("option, meaning", ((f"`{x[0]}`", x[1]) for x in records if x))

    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    for name, target in scripts.items():
        members = vars(import_module(target.partition(":")[0])).values()
        yield from sections(name, next(x for x in members if isinstance(x, click.Command)))


def _written(reader: Callable[..., Any], value: Any) -> Any:
    """A size or a duration with its unit, as a scenario would give it."""
    if reader.__qualname__.startswith("size."):
        return format_size(value)
    if reader.__qualname__.startswith("duration."):
        units = {"d": 86400, "h": 3600, "m": 60}
        whole = (f"{value // n:g}{unit}" for unit, n in units.items() if value and not value % n)
        return next(whole, f"{value * 1000:g}ms" if 0 < value < 0.1 else f"{value:g}s")
    return value


def _limits(reader: Callable[..., Any]) -> str:
    """From the arguments with which the reader was made, or the constants that it uses."""
    made = inspect.getclosurevars(reader)
    given = made.nonlocals
    if "choices" in given:
        return names(given["choices"])
    if "low" in given:
        ends = (_written(reader, given[end]) for end in ("low", "high"))
        return " to ".join(f"`{x:g}`" if isinstance(x, float) else f"`{x}`" for x in ends)
    if "longest" in given:
        return f"{given['longest']:,} characters"
    if "item" in given:
        return _limits(given["item"])
    if most := [value for name, value in made.globals.items() if name.startswith("MOST_")]:
        return f"{most[0]} entries"
    return _limits(read_one_limit) if read_one_limit in made.globals.values() else ""


def _meaning(name: str, kind: type) -> str:
    first, _, rest = name.partition(".")
    if first == "analytics":
        return _meaning(rest, AnalyticsSettings)
    if rest:
        return _meaning(rest, attrs.fields_dict(kind)[first].type)
    return " ".join(comments(kind)[name]).strip()


def _key_row(name: str, key: Key) -> tuple[str, ...]:
    default = attrgetter(name)(Scenario(name="", size=0))
    has_default = default is not None and bool(default or isinstance(default, int | float))
    profiles = [each for each, profile in PROFILES.items() if profile.skew in key.skews]
    notes = {
        f"Only for {names(key.modes or profiles)}.": key.modes or profiles,
        "Both sides of a comparison share it.": not (key.by_side or key.modes or key.bound),
        "**Bound.**": key.bound,
    }
    return (
        f"`{name}`",
        f"`{json.dumps(_written(key.reader, default))}`" if has_default and name != "size" else "",
        _limits(key.reader),
        " ".join([_meaning(name, Scenario), *(text for text, holds in notes.items() if holds)]),
    )


def keys() -> Iterator[str]:
    yield (
        "Only `size` is required. A later stage refuses a **bound** key that has changed since "
        "`init`. In keys and choices, case does not matter, and `-` is the same as `_`. A bare "
        "number counts bytes or seconds. A key that the mode does not read gets a warning."
    )
    rows = {name: _key_row(name, key) for name, key in KEYS.items()}
    for name in ("target.session", "analytics.session", "compare.a", "compare.b", "sweep.vary"):
        rows[name] = f"`{name}`", "", "", _meaning(name, Scenario)
    rows["target.global"] = "`target.global`", "", "", _meaning("target.global_variables", Scenario)
    sections: dict[str, list[tuple[str, ...]]] = {}
    for name, row in rows.items():
        sections.setdefault(name.partition(".")[0] if "." in name else "", []).append(row)
    for section, its_rows in sections.items():
        yield f"### Keys of [{section}]" if section else "### Keys at the top"
        yield table("key, default, limits, meaning", its_rows)
    yield "### Keys of a query"
    yield "They stand under `[queries.NAME]`."
    limits = {name: _limits(key.reader) for name, key in QUERY_KEYS.items() if name != "sql"}
    fields = attrs.fields_dict(QuerySettings)
    yield table(
        "key, limits, meaning",
        ((f"`{x}`", limits.get(x, ""), _meaning(x, QuerySettings)) for x in fields),
    )
    yield "### Analytic queries"
    yield table(
        "name, asks for, fails on",
        (
            (f"`{name}`", x.question, f"Any {x.invariant}." if x.invariant else "")
            for name, x in ANALYTICS.items()
        ),
    )
    yield "### Keys of a side"
    yield (
        "`compare.a` and `compare.b` take the keys below, `target.session`, `target.global`, "
        "those of `queries` and `analytics`, "
        "and the `pressure` keys that the `compare` mode reads and the sides need not "
        "share. So do the cases of a sweep, and `sweep.vary` takes all but `before` and `name`."
    )
    own = (name for name in SIDE_KEYS if not name.startswith(("pressure.", "analytics.")))
    yield table("key, meaning", ((f"`{name}`", _meaning(name, Variant)) for name in own))
    yield "### Table options"
    options = ("PARTITION BY", "WITH SYSTEM VERSIONING", *sql_options.WITH_A_VALUE)
    engines = ", ".join(sql_options.ENGINES)
    yield f"SQL in `schema.*` may use {names(options)}, and `ENGINE` with one of {engines}."
    yield f"On PostgreSQL, it may use {names(postgresql_sql.OPTIONS)}."


def findings() -> Iterator[str]:
    yield "Only a failure fails a command. Scripts should match the code, and not the text."
    rows = ((f"`{code}`", " or ".join(x.severities), x.meaning) for code, x in REGISTRY.items())
    yield table("code, severity, meaning", rows)


def _link(kind: type) -> str:
    return f"[{kind.__name__}](#{kind.__name__.lower()})"


def _type(info: types.Type, found: list[type]) -> str:
    """In words. Each class that it names is added to `found`."""
    match info:
        case types.DataclassType() | types.StructType():
            if info.cls is Scenario:
                return "the [scenario's keys](#scenario-keys)"
            found.append(info.cls)
            return _link(info.cls)
        case types.UnionType():
            return " or ".join(dict.fromkeys(_type(each, found) for each in info.types))
        case types.LiteralType():
            return names(info.values)
        case types.EnumType():
            return names(each.value for each in info.cls)
        case types.CollectionType():
            return f"list of {_type(info.item_type, found)}"
        case types.TupleType():
            return f"[{', '.join(_type(each, found) for each in info.item_types)}]"
        case types.DictType():
            return f"map of {_type(info.value_type, found)}"
        case types.CustomType() if info.cls is Trial:
            outcomes = inspect.get_annotations(Trial.__init__)["outcome"]
            return " or ".join(_type(types.type_info(x), found) for x in get_args(outcomes))
    return _SIMPLE_TYPES.get(type(info), "any")


def _class_section(kind: type, found: list[type]) -> Iterator[str]:
    info, own = types.type_info(kind), comments(kind)
    bases = [x for x in kind.__bases__ if x not in (object, msgspec.Struct)]
    found.extend(bases)
    rows = []
    if getattr(info, "tag", None) and not kind.__subclasses__():
        rows.append((f"`{info.tag_field}`", f"`{info.tag}`", ""))
    for field in info.fields:
        if field.name in own:
            above, after = own[field.name]
            rows += [(f"*{above}*", "", "")] if above else []
            rows.append((f"`{field.encode_name}`", _type(field.type, found), after))
    yield f"### {kind.__name__}"
    yield " ".join([summary(kind), *(f"It has the fields of {_link(x)}." for x in bases)]).strip()
    yield table("field, type, meaning", rows) if rows else ""


def fields() -> Iterator[str]:
    yield (
        "[The evidence](trusting-a-result.md#the-evidence) says which file holds what. Every "
        "receipt has `format_version` and the fields of [Receipt](#receipt), and a run's also "
        f"those of [RunStart](#runstart). A line of a journal is a [JournalEvent](#journalevent). "
        f"`tipoc-guard` prints a [Judgement](#judgement), or for a bundle or a comparison a "
        f"[JointJudgement](#jointjudgement), `tipoc-monitor` a {_link(FleetSnapshot)}"
        f", `tipoc-compare` a [ServerComparison](#servercomparison), and `tipoc-results` a "
        f"{_link(Diff)} or a list of {_link(Row)}. A row in italics is about the fields below it."
    )
    found, sections = [*schema.TYPES, Diff, Row, Second, TypeSecond], {}
    for kind in found:  # It grows as the loop goes.
        if kind not in sections:
            sections[kind] = list(_class_section(kind, found))
    for kind in sorted(sections, key=attrgetter("__name__")):
        yield from (re.sub(r"\bNone\b", "`null`", text) for text in sections[kind])


def _sample(info: types.Type) -> Any:
    """A value in which nothing is missing, so that it brings out every column and metric."""
    match info:
        case types.DataclassType() | types.StructType():
            return info.cls(**{each.name: _sample(each.type) for each in info.fields})
        case types.UnionType():
            return _sample(next(x for x in info.types if not isinstance(x, types.NoneType)))
        case types.ListType():
            return [_sample(info.item_type)] * len(LATENCY_BOUNDS_S)  # A histogram has that many.
        case types.DictType():
            return {"name": _sample(info.value_type)}
        case types.EnumType():
            return next(iter(info.cls))
    return "text" if isinstance(info, types.StrType | types.LiteralType) else 1


def columns() -> Iterator[str]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        with closing(IntervalFile(folder / "intervals.csv")), closing(SideFiles(folder)) as files:
            files.add_type_seconds([_sample(types.type_info(TypeSecond))], 0)
            files.add_host_seconds([_sample(types.type_info(HostSecond))], 0)
            files.add_server_seconds([_sample(types.type_info(ServerSecond))], 0)
        headers = {x.name: x.read_text().splitlines()[0] for x in sorted(folder.iterdir())}
    headers["tipoc-results list --csv"] = ",".join(attrs.fields_dict(Row))
    yield (
        "The columns mean what the fields of [Second](#second), [TypeSecond](#typesecond), "
        f"[Host](#host), [ServerSecond](#serversecond) and {_link(Row)} do. `time` is in UTC."
    )
    yield table("file, columns", ((f"`{x}`", names(y.split(","))) for x, y in headers.items()))


def metrics() -> Iterator[str]:
    snapshot, rows = _sample(types.type_info(FleetSnapshot)), []
    for metric in SnapshotCollector(lambda: snapshot).collect():
        name = metric.name + {"counter": "_total", "info": "_info"}.get(metric.type, "")
        labels = (label for label in metric.samples[0].labels if label != "le")
        rows.append((f"`{name}`", metric.type, names(labels), metric.documentation))
    yield "A figure that cannot be read has no series. Of several servers, the highest is given."
    yield table("metric, type, labels, meaning", rows)


def audit_checks() -> Iterator[str]:
    stages = {"prepare": LOAD_CHECKS, "run": (*RUN_CHECKS, *TALLY_CHECKS)}
    claims = {check.name: check.claim for checks in stages.values() for check in checks}
    rows = (
        (f"`{name}`", ", ".join(x for x in stages if name in (y.name for y in stages[x])), claim)
        for name, claim in claims.items()
    )
    yield table("check, stages, claim", rows)


def _named_checks(module: Any) -> Iterator[tuple[str, Any]]:
    """Each `check("name", function)` in the module's source."""
    for name, function in re.findall(
        r'check\(f?"(?:\{name\} )?(\w+)", ([\w.]+)', inspect.getsource(module)
    ):
        yield name, attrgetter("modes.verdict" if function == "verdict" else function)(module)


def guard_checks() -> Iterator[str]:
    of_windows = (
        (name, function)
        for module in (windows, figures)
        for name, function in vars(module).items()
        if inspect.isfunction(function)
        and function.__annotations__ == {"window": windows.WindowEvidence, "return": str}
    )
    for subject, checks in {
        "These check the attempt:": _named_checks(judge),
        "These check each run, under names such as `runs/0001 leases`:": (
            *_named_checks(outcome),
            *of_windows,
        ),
        "These check a comparison of two servers:": _named_checks(comparison),
        "These check a bundle, or a comparison, as a whole:": dict(_named_checks(together)).items(),
    }.items():
        yield subject
        yield table("check, claim", ((f"`{name}`", summary(each)) for name, each in checks))


def statement_ids() -> Iterator[str]:
    yield "An id gives the transaction type, the frame within it, and a name."
    rows = ((f"`{x.name}`", x.isolation, names(x.statement_ids)) for x in STANDARD_TYPES)
    yield table("type, isolation, statements", rows)


SECTIONS = {
    "Commands": commands,
    "Scenario keys": keys,
    "Findings": findings,
    "Metrics": metrics,
    "Audit checks": audit_checks,
    "Guard checks": guard_checks,
    "Statement ids": statement_ids,
    "CSV columns": columns,
    "Fields": fields,
}


def page_text() -> str:
    parts = [
        "# Reference",
        "`make reference` generates this page from the code, so do not edit it.",
        "\n".join(f"- [{title}](#{title.lower().replace(' ', '-')})" for title in SECTIONS),
    ]
    for title, section in SECTIONS.items():
        parts += [f"## {title}", *section()]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page_text())
