"""The `tipoc-results` command. Each subcommand imports its work late, so help comes at once."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Any, TextIO, get_args

import click

from coordinator.attempt.command import Command
from coordinator.scenario.model import Mode
from coordinator.scenario.values import Mistake, Reader, free_text
from shared.base.command_line import CONTEXT, DiscreetGroup, Folder, version_option
from shared.base.errors import Refusal

_EPILOG = """\b
Examples:
  tipoc-results list --csv > runs.csv
  tipoc-results list --label pool --status pass --last 5
  tipoc-results show runs/trial/attempt-0001/runs/0001 --html report.html
  tipoc-results diff -a runs/old/*/runs/* -b runs/new/*/runs/* --fail-if-slower 5%
  tipoc-results report latest runs/comparisons/0001 -o poc.html --title "POC for Acme"
  tipoc-results export latest runs/comparisons/0001 -o poc.tgz

\b
Exit status: 0 done; 1 B is worse than a --fail-if option allows; 2 refused; 130 interrupted.
"""
_LONGEST_TITLE, _LONGEST_INTRO = 200, 20_000
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


class _Item(Folder):
    """A folder, or `latest` if no folder has that name."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "latest" and not Path(value).is_dir():
            from coordinator.attempt.console import Console
            from coordinator.results.search import latest_run

            if not (value := latest_run()):
                self.fail("There is no run under runs/, so none is the latest.", param, ctx)
            Console().say(f"The latest run is {value}.")
        return super().convert(value, param, ctx)


_ITEM = _RUN = _Item(exists=True)


class _Subcommand(Command):
    error_type = Refusal  # Exit status 1 is kept for a B that is worse.


class _TwoLists(_Subcommand):
    """-a and -b each take all the words that follow, as a shell's pattern leaves them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread, side = [], None
        for before, word in zip(["", *args], args, strict=False):
            if word.startswith("-"):
                side = word if word in ("-a", "-b") else None
            elif side and before != side:
                spread.append(side)
            spread.append(word)
        return super().parse_args(ctx, spread)


def _share(
    _ctx: click.Context, _option: click.Parameter, text: str | None, under: int = 100
) -> float | None:
    if text is None:
        return None
    # A bare 0.5 could mean a half, or half of one percent.
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?|\.\d+)\s*%\s*", text)
    if not (found and float(found[1]) < under):
        raise click.BadParameter(
            f"Give a percentage under {under:,}, with its sign, such as 5% or 2.5%."
        )
    return float(found[1]) / 100


def _title(_ctx: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return text and _read(free_text(_LONGEST_TITLE), text)


def _intro(_ctx: click.Context, _option: click.Parameter, file: TextIO | None) -> str:
    try:
        text = file.read(_LONGEST_INTRO + 1) if file else ""
    except UnicodeDecodeError:
        raise click.BadParameter("It is not UTF-8 text. Save it as plain text, in UTF-8.") from None
    if len(text) > _LONGEST_INTRO:
        raise click.BadParameter(f"It has over {_LONGEST_INTRO:,} characters. Shorten it.")
    return _read(free_text(_LONGEST_INTRO, lines=True), text)


def _read(reader: Reader, text: str) -> str:
    try:
        return str(reader(text))
    except Mistake as mistake:
        raise click.BadParameter(str(mistake)) from None


_TITLE = click.option("--title", callback=_title, metavar="TEXT", help="The document's title.")
_INTRO = click.option(
    "--intro",
    type=click.File(encoding="utf-8-sig"),
    callback=_intro,
    metavar="FILE",
    help="Your own plain text, for the top of its first page.",
)


@click.group(cls=DiscreetGroup, epilog=_EPILOG, context_settings=CONTEXT)
@version_option("tipoc-results")
def results() -> None:
    """List, show, compare and hand over runs. It needs no server, and changes no evidence.

    RUN is a run's folder, such as runs/NAME/attempt-0001/runs/0001, or `latest` for the newest
    run under runs/. ITEM is a RUN, or the folder of a comparison of two servers.
    """


@results.command("list", cls=_Subcommand)
@click.argument("paths", nargs=-1, type=_RUN, metavar="[PATH]...")
@click.option("--json", "as_json", is_flag=True, help="Print an array, with a row for each window.")
@click.option("--csv", "as_table", is_flag=True, help="Print the same rows as CSV.")
@click.option("--label", default="", metavar="TEXT", help="Only those whose label contains TEXT.")
@click.option(
    "--status",
    "statuses",
    multiple=True,
    type=click.Choice(["pass", "fail", "interrupted", "rejected"]),
    help="Only those with this status. It may be repeated.",
)
@click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(get_args(Mode)),
    help="Only those of this mode. It may be repeated.",
)
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N of those.")
def list_runs(paths: tuple[Path, ...], as_json: bool, as_table: bool, **wanted: Any) -> None:
    """List the runs and comparisons under each PATH, or under runs/, oldest first."""
    if as_json and as_table:
        raise click.UsageError("Give --json or --csv, and not both.")
    if not (paths or Path("runs").is_dir()):
        raise click.UsageError("There is no runs/ here. Name the folder that holds the runs.")
    import msgspec

    from coordinator.attempt.console import Console
    from coordinator.results import listing, rows
    from coordinator.results.listed import Filter, listed

    folders, console = paths or [Path("runs")], Console()
    if as_json or as_table:
        flat = listed(folders, Filter(**wanted), rows.rows_of, console.warn)
        if as_json:
            click.echo(msgspec.json.format(msgspec.json.encode(flat)))
        else:
            click.echo(rows.as_csv(flat).encode(), nl=False)
    elif lines := listed(folders, Filter(**wanted), listing.lines_of, console.warn):
        click.echo(listing.table_of(lines))
    else:
        console.say("No run was found.")


@results.command(cls=_Subcommand)
@click.argument("item", type=_ITEM)
@click.option(
    "--html", type=_FILE, metavar="FILE", help="Also draw the report again, in a new FILE."
)
def show(item: Path, html: Path | None) -> None:
    """Print the summary of a run or a comparison again."""
    from coordinator.results.show import show

    show(item, html)


@results.command(cls=_TwoLists)
@click.option("-a", multiple=True, required=True, type=_RUN, metavar="RUN...", help="Side A.")
@click.option("-b", multiple=True, required=True, type=_RUN, metavar="RUN...", help="Side B.")
@click.option(
    "--fail-if-slower",
    callback=_share,
    metavar="PERCENT",
    help="Exit 1 if B's throughput is more than this below A's, such as 5%.",
)
@click.option(
    "--fail-if-p99-worse",
    callback=partial(_share, under=10_000),
    metavar="PERCENT",
    help="Exit 1 if B's p99 latency is more than this above A's, such as 20%.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def diff(
    a: tuple[Path, ...],
    b: tuple[Path, ...],
    fail_if_slower: float | None,
    fail_if_p99_worse: float | None,
    as_json: bool,
) -> None:
    """Compare finished runs, from any attempts.

    It takes three runs a side to say which is faster.
    """
    from coordinator.attempt.console import Console
    from coordinator.evidence.codec import document_of
    from coordinator.evidence.files import to_json
    from coordinator.results.diff import diff, show_diff

    result, console = diff(a, b, fail_if_slower, fail_if_p99_worse), Console()
    if as_json:
        click.echo(to_json(document_of(result)), nl=False)
    else:
        show_diff(Console(stderr=False), result)
    for text in result.warnings:
        console.warn(text)
    for text in result.failures:
        console.error(text)
    sys.exit(1 if result.failures else 0)


@results.command(cls=_Subcommand)
@click.argument("items", nargs=-1, required=True, type=_ITEM, metavar="ITEM...")
@click.option(
    "-o",
    "--output",
    required=True,
    type=_FILE,
    metavar="FILE",
    help="A new file: NAME.html, or NAME.md for the first page alone.",
)
@_TITLE
@_INTRO
@click.option(
    "--with-commands",
    is_flag=True,
    help="Take evidence in which an earlier release stored unlisted SQL, and show that SQL.",
)
def report(
    items: tuple[Path, ...], output: Path, title: str | None, intro: str, with_commands: bool
) -> None:
    """Write one document for a customer, with the answer of each ITEM on its first page."""
    from coordinator.attempt.console import Console
    from coordinator.results.document.command import write_document

    write_document(items, output, title, intro, with_commands)
    Console().say(f"Wrote {output}.")


@results.command(cls=_Subcommand)
@click.argument("items", nargs=-1, required=True, type=_ITEM, metavar="ITEM...")
@click.option("-o", "--output", required=True, type=_FILE, metavar="FILE.tgz", help="A new file.")
@_TITLE
@_INTRO
@click.option(
    "--with-commands",
    is_flag=True,
    help="Pack evidence in which an earlier release stored commands' arguments or unlisted SQL.",
)
def export(
    items: tuple[Path, ...], output: Path, title: str | None, intro: str, with_commands: bool
) -> None:
    """Pack each ITEM with its load and a document, and no other run.

    It prints the hash that tipoc-guard --bundle gives for the unpacked folder.
    """
    from coordinator.attempt.console import Console
    from coordinator.guard.text import chain_lines, other_runs_sentence
    from coordinator.results.export import export

    packed, console = export(items, output, title, intro, with_commands), Console()
    if not any(each.judgement.valid for each in packed.attempts):
        console.warn("No packed run stands, so the guard will find no result to vouch for.")
    for each in packed.attempts:
        console.say(f"{each.place}: {other_runs_sentence(each.other_runs)}")
    console.say(
        f"Packed {output}. To check it, unpack it and give tipoc-guard --bundle its folder."
    )
    click.echo("\n".join(chain_lines(packed.chain_ends)))


def main() -> None:
    results(prog_name="tipoc-results")


if __name__ == "__main__":
    main()
