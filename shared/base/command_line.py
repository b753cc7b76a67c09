"""click's parts, changed to repeat no stray word: it may be a URL with its password."""

from pathlib import Path
from typing import Any

import click

from shared.base.phrases import counted
from shared.base.redaction import quotable


class DiscreetCommand(click.Command):
    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if super().parse_args(ctx, args) and not ctx.resilient_parsing:
            ctx.fail(f"Got {counted(len(ctx.args), 'unexpected extra argument')}.")
        return ctx.args


class DiscreetGroup(click.Group):
    command_class = DiscreetCommand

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
