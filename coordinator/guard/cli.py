"""The `tipoc-guard` command. It imports its checks late, so that help comes at once."""

import sys
from pathlib import Path

import click

from coordinator.attempt.command import Command
from shared.base.command_line import CONTEXT, Folder, version_option

_EPILOG = """\b
Examples:
  tipoc-guard
  tipoc-guard --attempt-root runs/trial/attempt-0001
  tipoc-guard --attempt-root copied-evidence --require-formal --json

\b
Exit status: 0 valid (with --require-formal, formal); 1 not; 2 no attempt there; 130 interrupted.
"""


@click.command(cls=Command, epilog=_EPILOG, context_settings=CONTEXT)
@version_option("tipoc-guard")
@click.option(
    "--attempt-root",
    type=Folder(exists=True),
    metavar="DIR",
    help="The attempt's folder, or a copy of it. logs/ and data/ are not needed. "
    "By default, the newest attempt in runs/.",
)
@click.option("--require-formal", is_flag=True, help="Exit 0 only on a formal pass.")
@click.option("--json", "as_json", is_flag=True, help="Print the judgement as JSON.")
@click.option("--verbose", is_flag=True, help="Print every check, and the nine formal points.")
def guard(attempt_root: Path | None, require_formal: bool, as_json: bool, verbose: bool) -> None:
    """Judge an attempt from its files alone.

    It works each result out again from the raw evidence, and prints the verdict and what failed.
    It needs no server and no network, and changes nothing.
    """
    from coordinator.attempt.console import Console
    from coordinator.attempt.folder import newest_root
    from coordinator.evidence.codec import document_of
    from coordinator.evidence.files import to_json
    from coordinator.guard.judge import judge
    from coordinator.guard.text import lines_of

    if attempt_root is None:
        attempt_root = newest_root()
        Console().say(f"Judging {attempt_root}.")
    receipt = judge(attempt_root)
    if as_json:
        click.echo(to_json(document_of(receipt)), nl=False)
    else:
        click.echo("\n".join(lines_of(receipt, verbose, require_formal)))
    sys.exit(0 if (receipt.formal if require_formal else receipt.valid) else 1)


def main() -> None:
    guard(prog_name="tipoc-guard")


if __name__ == "__main__":
    main()
