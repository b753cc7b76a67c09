"""The `tipoc-compare` command. It imports its work late, so that help comes at once."""

import sys
from pathlib import Path
from typing import Any

import click

from coordinator.attempt.command import Command
from coordinator.scenario.model import FEWEST_PAIRS, MOST_PAIRS
from shared.base.command_line import CONTEXT, Folder, version_option

_EPILOG = """\b
Example:
  tipoc-compare mysql.toml mariadb.toml --set pressure.warmup=2s --set pressure.duration=5s

\b
Exit status: 0 for any verdict; 1 failed; 2 refused, with nothing changed; 130 interrupted.
"""
_SCENARIO = click.Path(path_type=Path, readable=False)


@click.command(cls=Command, epilog=_EPILOG, context_settings=CONTEXT)
@version_option("tipoc-compare")
@click.argument("a", type=_SCENARIO, metavar="A.toml")
@click.argument("b", type=_SCENARIO, metavar="B.toml")
@click.option(
    "--pairs",
    type=click.IntRange(FEWEST_PAIRS, MOST_PAIRS),
    default=FEWEST_PAIRS,
    show_default=True,
    metavar="N",
    help="How many pairs of trials to run.",
)
@click.option(
    "--set",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override a dotted scenario key, on both sides.",
)
@click.option("--restore", is_flag=True, help="Restore the baseline before every trial.")
@click.option(
    "--out",
    type=Folder(),
    metavar="DIR",
    help="Where comparison.json and report.html go. By default, runs/comparisons/NNNN.",
)
@click.option("--json", "as_json", is_flag=True, help="Print comparison.json, alone, on stdout.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
def compare(**given: Any) -> None:
    """Say which of two servers is faster, from pairs of runs in AB and BA order.

    Each scenario names its own server, and has its own attempt. init and prepare are run where
    they are needed, and cleanup never is.
    """
    from coordinator.compare.command import run_comparison
    from coordinator.compare.sides import Request

    sys.exit(run_comparison(Request(**given)))


def main() -> None:
    compare(prog_name="tipoc-compare")


if __name__ == "__main__":
    main()
