"""A command's call, and its end without a result. It imports little, so help comes at once."""

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import click

from coordinator.evidence.stage_names import StageName
from shared.base.command_line import DiscreetCommand
from shared.base.errors import EXIT_STATUS, Failure, Refusal, TipocError


class Command(DiscreetCommand):
    error_type: type[TipocError] = Failure  # What any error but a refusal counts as.

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if as_json:
                _print_ending(Refusal(error.format_message()))
            raise

    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads would only spin.
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(EXIT_STATUS["interrupted"])
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            ending = self.error_type(f"Cannot use {error.filename or 'a file'}: {error.strerror}.")
        except TipocError as error:
            is_plain = error.status == Failure.status
            ending = self.error_type(*error.problems, code=error.code) if is_plain else error
        except click.UsageError as error:
            if ctx.params.get("as_json"):
                _print_ending(Refusal(error.format_message()))
            raise
        sys.exit(end_with(ending, bool(ctx.params.get("as_json"))))


def end_with(error: TipocError, as_json: bool) -> int:
    """Tells the error, and returns the exit status."""
    from coordinator.attempt.console import Console

    for problem in error.problems:
        Console().error(problem)
    if as_json:
        _print_ending(error)
    return error.exit_status


def _print_ending(error: TipocError) -> None:
    from coordinator.evidence.codec import document_of
    from coordinator.evidence.files import FORMAT_VERSION
    from coordinator.evidence.findings import failure
    from coordinator.evidence.receipt import Ending

    ending = Ending(status=error.status, findings=[failure(error.code, x) for x in error.problems])
    # Unlike orjson, json takes a path that is not UTF-8. One line suits the monitor's stream too.
    print_result(json.dumps({"format_version": FORMAT_VERSION, **document_of(ending)}) + "\n")


def print_result(output: str | bytes) -> None:
    """A reader that has left does not change how the command ended."""
    try:
        click.echo(output, nl=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.


class Invocation(NamedTuple):
    """One call of `tipoc`, as it was typed."""

    stage: StageName
    scenario: Path | None
    attempt_root: Path | None
    options: tuple[str, ...]  # Each --set.
    as_json: bool
    dry_run: bool
    attach: bool = False
