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
  tipoc-guard --bundle poc
  tipoc-guard --attempt-root copied-evidence --require-formal --json

\b
Exit status: 0 valid (with --require-formal, formal); 1 not; 2 no evidence there; 130 interrupted.
"""


@click.command(cls=Command, epilog=_EPILOG, context_settings=CONTEXT)
@version_option("tipoc-guard")
@click.option(
    "--attempt-root",
    type=Folder(exists=True),
    metavar="DIR",
    help="The attempt's folder, or a copy of it. logs/ and data/ are not needed. "
    "By default, the newest attempt in runs/. It may also be a comparison's folder.",
)
@click.option(
    "--bundle",
    type=Folder(exists=True),
    metavar="DIR",
    help="An unpacked export. All of it is checked, and its one hash is printed.",
)
@click.option("--require-formal", is_flag=True, help="Exit 0 only on a formal pass.")
@click.option("--json", "as_json", is_flag=True, help="Print the judgement as JSON.")
@click.option("--verbose", is_flag=True, help="Print every check, and the nine formal points.")
def guard(
    attempt_root: Path | None,
    bundle: Path | None,
    require_formal: bool,
    as_json: bool,
    verbose: bool,
) -> None:
    """Judge an attempt, a comparison or a bundle from its files alone.

    It works each result out again from the raw evidence, and prints the verdict and what failed.
    It needs no server and no network, and changes nothing.
    """
    if attempt_root and bundle:
        raise click.UsageError("Give --attempt-root or --bundle, and not both.")
    from coordinator.attempt.console import Console
    from coordinator.attempt.folder import newest_root
    from coordinator.evidence.bundle import DOCUMENT
    from coordinator.evidence.codec import document_of
    from coordinator.evidence.experiments import COMPARISON
    from coordinator.evidence.files import to_json
    from coordinator.guard.judge import judge
    from coordinator.guard.text import OF_THE_DOCUMENT, joint_lines_of, lines_of
    from coordinator.guard.together import judge_bundle, judge_comparison_folder

    folder = bundle or attempt_root
    if folder is None:
        folder = newest_root()
        Console().say(f"Judging {folder}.")
    if bundle or (folder / COMPARISON).exists():
        joint = judge_bundle(folder) if bundle else judge_comparison_folder(folder)
        document, lines = document_of(joint), joint_lines_of(joint, verbose, require_formal)
        passed = joint.valid and not require_formal
    else:
        receipt = judge(folder)
        document, lines = document_of(receipt), lines_of(receipt, verbose, require_formal)
        passed = receipt.formal if require_formal else receipt.valid
    if as_json:
        click.echo(to_json(document), nl=False)
    else:
        if passed and (folder / DOCUMENT).exists():
            click.echo(OF_THE_DOCUMENT)
        click.echo("\n".join(lines))
    sys.exit(0 if passed else 1)


def main() -> None:
    guard(prog_name="tipoc-guard")


if __name__ == "__main__":
    main()
