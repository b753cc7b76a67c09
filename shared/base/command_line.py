"""What all commands share. None repeats a stray word, which may be a URL with its password."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from shared.base.build import SHOWN_DIGITS, build_id
from shared.base.collector import collect_rarely
from shared.base.phrases import counted
from shared.base.redaction import quotable

_Command = TypeVar("_Command", bound=Callable[..., Any])
CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class DiscreetCommand(click.Command):
    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if super().parse_args(ctx, args) and not ctx.resilient_parsing:
            ctx.fail(f"Got {counted(len(ctx.args), 'unexpected extra argument')}.")
        return ctx.args

    def invoke(self, ctx: click.Context) -> Any:
        collect_rarely()
        return super().invoke(ctx)


class DiscreetGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of their use, and not of the alphabet.

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        return super().resolve_command(ctx, [quotable(args[0], "..."), *args[1:]])


class Folder(click.Path):
    def __init__(self, exists: bool = False) -> None:
        super().__init__(exists, file_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if "://" in str(value):
            self.fail("It takes a folder, not a URL.", param, ctx)
        return super().convert(value, param, ctx)


def version_option(command: str) -> Callable[[_Command], _Command]:
    def show(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted and not ctx.resilient_parsing:
            from importlib.metadata import version  # Slow to import.

            click.echo(f"{command} {version('tipoc')} (build {build_id()[:SHOWN_DIGITS]})")
            ctx.exit()

    return click.option(
        "--version",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=show,
        help="Show the version and the build, and exit.",
    )
