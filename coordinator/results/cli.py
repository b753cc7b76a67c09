"""The `tipoc-results` command. Each subcommand imports its work late, so help comes at once."""

import re
import sys
from pathlib import Path

import click

from coordinator.attempt.command import Command
from shared.base.command_line import CONTEXT, DiscreetGroup, Folder, version_option
from shared.base.errors import Refusal

_EPILOG = """\b
Examples:
  tipoc-results list --csv > runs.csv
  tipoc-results show runs/trial/attempt-0001/runs/0001 --html report.html
  tipoc-results diff -a runs/old/*/runs/* -b runs/new/*/runs/* --fail-if-slower 5%
  tipoc-results export runs/trial/attempt-0001/runs/0001 -o evidence.tgz

\b
Exit status: 0 done; 1 slower than --fail-if-slower allows; 2 refused; 130 interrupted.
"""
_RUN = Folder(exists=True)
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


class _Subcommand(Command):
    error_type = Refusal  # Exit status 1 is kept for a B that is slower.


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


def _share(_ctx: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    # A bare 0.5 could mean a half, or half of one percent.
    if not (found := re.fullmatch(r"\s*(\d{1,2}(?:\.\d+)?|\.\d+)\s*%\s*", text)):
        raise click.BadParameter("Give a percentage under 100, with its sign, such as 5% or 2.5%.")
    return float(found[1]) / 100


@click.group(cls=DiscreetGroup, epilog=_EPILOG, context_settings=CONTEXT)
@version_option("tipoc-results")
def results() -> None:
    """List, show, compare and export runs. It needs no server, and changes no evidence.

    RUN is a run's folder, such as runs/NAME/attempt-0001/runs/0001.
    """


@results.command("list", cls=_Subcommand)
@click.argument("paths", nargs=-1, type=_RUN, metavar="[PATH]...")
@click.option("--json", "as_json", is_flag=True, help="Print an array, with a row for each window.")
@click.option("--csv", "as_table", is_flag=True, help="Print the same rows as CSV.")
def list_runs(paths: tuple[Path, ...], as_json: bool, as_table: bool) -> None:
    """List the runs under each PATH, or under runs/, oldest first."""
    if as_json and as_table:
        raise click.UsageError("Give --json or --csv, and not both.")
    if not (paths or Path("runs").is_dir()):
        raise click.UsageError("There is no runs/ here. Name the folder that holds the runs.")
    import msgspec

    from coordinator.attempt.console import Console
    from coordinator.results import listing, rows
    from coordinator.results.stored_runs import runs_under

    # Each receipt is let go once its row is made, since hundreds of them are large.
    runs = runs_under(paths or [Path("runs")], Console().warn)
    if as_json or as_table:
        flat = sorted(
            (row for run in runs for row in rows.rows_of(run)), key=lambda x: x.started_at
        )
        if as_json:
            click.echo(msgspec.json.format(msgspec.json.encode(flat)))
        else:
            click.echo(rows.as_csv(flat).encode(), nl=False)
    elif lines := sorted((run.started, listing.lines_of(run)) for run in runs):
        click.echo(listing.table_of([line for _, of_run in lines for line in of_run]))
    else:
        Console().say("No run was found.")


@results.command(cls=_Subcommand)
@click.argument("run", type=_RUN)
@click.option(
    "--html", type=_FILE, metavar="FILE", help="Also draw the report again, in a new FILE."
)
def show(run: Path, html: Path | None) -> None:
    """Print a run's summary again."""
    from coordinator.results.show import show

    show(run, html)


@results.command(cls=_TwoLists)
@click.option("-a", multiple=True, required=True, type=_RUN, metavar="RUN...", help="Side A.")
@click.option("-b", multiple=True, required=True, type=_RUN, metavar="RUN...", help="Side B.")
@click.option(
    "--fail-if-slower",
    callback=_share,
    metavar="PERCENT",
    help="Exit 1 if B's throughput is more than this below A's, such as 5%.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def diff(
    a: tuple[Path, ...], b: tuple[Path, ...], fail_if_slower: float | None, as_json: bool
) -> None:
    """Compare finished runs, from any attempts.

    It takes three runs a side to say which is faster.
    """
    from coordinator.attempt.console import Console
    from coordinator.evidence.codec import document_of
    from coordinator.evidence.files import to_json
    from coordinator.results.diff import diff, show_diff

    result, console = diff(a, b, fail_if_slower), Console()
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
@click.argument("run", type=_RUN)
@click.option("-o", "--output", required=True, type=_FILE, metavar="FILE.tgz", help="A new file.")
@click.option(
    "--with-commands",
    is_flag=True,
    help="Pack evidence in which an earlier release stored commands' arguments or unlisted SQL.",
)
def export(run: Path, output: Path, with_commands: bool) -> None:
    """Pack the attempt's evidence, up to and including RUN.

    It prints the hash that tipoc-guard gives for the unpacked folder.
    """
    from coordinator.attempt.console import Console
    from coordinator.results.export import export

    judgement, console = export(run, output, with_commands), Console()
    if not judgement.valid:
        console.warn("No packed run stands, so the guard will find no result to vouch for.")
    console.say(f"Packed {output}. To check it, unpack it and run tipoc-guard on its folder.")
    for name, sha256 in judgement.chain_ends.items():
        click.echo(f"The chain ends at {name}: {sha256}")


def main() -> None:
    results(prog_name="tipoc-results")


if __name__ == "__main__":
    main()
