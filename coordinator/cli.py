"""The `tipoc` command. It imports no stage until one is called, so that help comes at once."""

import sys
from pathlib import Path

import click

from coordinator.attempt.command import Command, Invocation
from coordinator.evidence.stage_names import StageName
from shared.base.command_line import CONTEXT, DiscreetGroup, Folder, version_option

_STAGES: dict[StageName, tuple[str, str, tuple[str, ...]]] = {
    "init": (
        "Check the scenario, plan the world and create the 33 tables.",
        "Opens a new attempt. Nothing is changed unless every check passes.",
        (
            "tipoc init --set size=1G --set target.url=mysql://me@db:3306/tipoc",
            "tipoc init trial.toml --set size=100T --dry-run",
            "tipoc init --attach --set target.url=mysql://me@db:3306/tipoc",
        ),
    ),
    "prepare": (
        "Generate, import and verify the world, and take its baseline.",
        "Run again after a failure, it resumes.",
        ("tipoc prepare", "tipoc prepare trial.toml --set fleet.local_workers=4"),
    ),
    "run": (
        "Apply pressure, audit the result and write the report.",
        "An attempt may have any number of runs.",
        ("tipoc run", "tipoc run trial.toml --set pressure.concurrency=32 --json"),
    ),
    "cleanup": (
        "Drop what cleanup.drop names. Evidence is always kept.",
        "It touches only what this attempt owns, and is safe to repeat.",
        ("tipoc cleanup", "tipoc cleanup trial.toml --set cleanup.drop=database"),
    ),
}
_EPILOG = """\b
Example:
  tipoc init --set size=100M && tipoc prepare && tipoc run && tipoc cleanup

\b
Exit status: 0 passed; 1 failed; 2 refused, with nothing changed; 130 interrupted.

\b
Shell completion (for zsh, write zsh_source):
  eval "$(_TIPOC_COMPLETE=bash_source tipoc)"
"""


@click.group(cls=DiscreetGroup, epilog=_EPILOG, context_settings=CONTEXT)
@version_option("tipoc")
def tipoc() -> None:
    """A TPC-E-derived securities benchmark for TiDB, MySQL, MariaDB and PostgreSQL."""


def _add_stage(stage: StageName, summary: str, detail: str, examples: tuple[str, ...]) -> None:
    @tipoc.command(
        stage,
        cls=Command,
        short_help=summary,
        help=f"{summary}\n\n{detail} SCENARIO is a TOML file. Without one, "
        "init goes by --set alone, and later stages by what init stored.",
        epilog="\n  ".join(["\b\nExamples:", *examples]),
    )
    @click.argument("scenario", type=click.Path(path_type=Path, readable=False), required=False)
    @click.option(
        "--attempt-root",
        type=Folder(),
        metavar="DIR",
        help="The attempt's folder. By default init makes runs/NAME/attempt-NNNN, and later "
        "stages take the newest, or the newest that SCENARIO made.",
    )
    @click.option(
        "--set",
        "options",
        multiple=True,
        metavar="KEY=VALUE",
        help="Override a dotted scenario key. What is set at init holds for later stages.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the receipt, alone, on stdout.")
    @click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
    def command(
        scenario: Path | None,
        attempt_root: Path | None,
        options: tuple[str, ...],
        as_json: bool,
        dry_run: bool,
        attach: bool = False,
    ) -> None:
        from coordinator.stages.runner import run_stage

        call = Invocation(stage, scenario, attempt_root, options, as_json, dry_run, attach)
        sys.exit(run_stage(call))

    if stage == "init":
        text = "Use the tables that tipoc has prepared at target.url, and change nothing there."
        command.params.append(click.Option(["--attach"], is_flag=True, help=text))


for _stage, _help in _STAGES.items():
    _add_stage(_stage, *_help)


def main() -> None:
    tipoc(prog_name="tipoc")


if __name__ == "__main__":
    main()
