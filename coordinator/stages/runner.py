"""Runs one stage from start to receipt, however it ends."""

import errno
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol, assert_never

from coordinator.analysis.verdict.gaps import stall_phrase
from coordinator.attempt.command import Invocation, end_with, print_result
from coordinator.attempt.console import Console, printable
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import (
    LAST_SEEN,
    Attempt,
    locked,
    next_folder,
    remove_stale_runtime,
    runtime_for,
)
from coordinator.attempt.interrupts import Interrupts
from coordinator.evidence.files import to_json
from coordinator.evidence.receipt import CLEANUP, MANIFEST, DryRun, Status
from coordinator.evidence.run import RunReceipt
from coordinator.evidence.stage_names import StageName
from coordinator.scenario.entries import read_options
from coordinator.scenario.model import OF_VARIANTS
from coordinator.stages import resolve_attempt
from coordinator.stages.attempt_search import leftovers
from coordinator.stages.leftover_globals import describe_leftovers, put_back_leftovers
from coordinator.stages.next_command import shown_path, tell_next_command, tell_sweep
from coordinator.stages.overrides import Overrides
from coordinator.stages.receipt_writer import ReceiptWriter
from shared.base.build import build_id
from shared.base.errors import EXIT_STATUS, Failure, Interruption, Refusal, TipocError
from shared.base.finding_codes import Code
from shared.base.host import kept_awake, raise_open_file_limit
from shared.base.redaction import redact, remember
from shared.db.errors import DbError

_SECRET_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "TIPOC_DB_PASSWORD",
    "TIPOC_FLEET_KEY",
    "TIPOC_MONITOR_KEY",
)
_log = logging.getLogger(__name__)


class Stage(Protocol):
    def describe(self, env: Environment, receipt: ReceiptWriter) -> list[str]:
        """For a dry run."""

    def execute(self, env: Environment, receipt: ReceiptWriter) -> None: ...

    def finish(self, env: Environment, receipt: Path) -> None:
        """Called once the receipt is written, however the stage ended."""


def load_stage(name: StageName) -> Stage:
    """Only now, since each imports much that the others do not need."""
    match name:
        case "init":
            from coordinator.stages import init

            return init
        case "prepare":
            from coordinator.stages import prepare

            return prepare
        case "run":
            from coordinator.stages import run

            return run
        case "cleanup":
            from coordinator.stages import cleanup

            return cleanup
        case _:
            assert_never(name)


def run_stage(call: Invocation) -> int:
    """Returns the exit status."""
    console, interrupts = Console(), Interrupts()
    logging.raiseExceptions = False  # A full disk is reported once, and in words.
    logging.getLogger().addHandler(logging.NullHandler())
    for name in _SECRET_VARIABLES:
        remember(os.environ.get(name))
    raise_open_file_limit()
    build_id()  # Now, while the files are still those that this process loaded.
    with interrupts.caught():
        try:
            return _open_and_run(call, console, interrupts)
        except KeyboardInterrupt:
            interruption = Interruption(f"{call.stage} was interrupted.", code=Code.INTERRUPTED)
            return end_with(interruption, call.as_json)
        except Exception as error:
            told = error if isinstance(error, TipocError) else Failure(*_sentences(error))
            return end_with(told, call.as_json)


def _open_and_run(call: Invocation, console: Console, interrupts: Interrupts) -> int:
    with ExitStack() as stack:
        try:
            opener = (
                resolve_attempt.new_attempt
                if call.stage == "init"
                else resolve_attempt.existing_attempt
            )
            reading, attempt = opener(call)
            if not call.dry_run:
                stack.enter_context(_claimed(attempt.root, is_new=call.stage == "init"))
                if call.stage == "init":
                    Overrides.of(read_options(call.options)).store(attempt)
            resolve_attempt.require_turn(call.stage, reading.scenario, attempt)
        except OSError as error:
            raise Refusal(*_sentences(error)) from error
        folder = next_folder(attempt.root / "runs") if call.stage == "run" else attempt.root
        env = Environment(call.stage, reading.scenario, attempt, console, interrupts)
        receipt = ReceiptWriter(env, folder)
        is_prepared = call.stage == "prepare" and (
            attempt.attached_to or attempt.has_passed("prepare")
        )
        if is_prepared and not call.dry_run:
            put_back_leftovers(env)
        if is_prepared and attempt.attached_to:
            console.say("This attempt was attached to prepared tables, so nothing was changed.")
            return _report(call, env, attempt.root / MANIFEST, "pass")
        if is_prepared and not call.dry_run:
            _require_audit_as_asked(env)
            # Doing it again would put a good receipt, and the baseline that it names, at risk.
            console.say("This attempt is already prepared, so nothing was changed.")
            return _report(call, env, receipt.path, "pass")
        stage = load_stage(call.stage)
        if not call.dry_run:
            stack.enter_context(console.logging_to(attempt.logs / f"{call.stage}.log"))
        for text in reading.warnings if call.stage in ("init", "run") else ():
            env.findings.warn(Code.UNUSED_KEY, text)
        return (_describe if call.dry_run else _execute)(call, stage, env, receipt)


def _require_audit_as_asked(env: Environment) -> None:
    load = env.attempt.load() if env.scenario.prepare.audit == "full" else None
    if load and load.audit_coverage.sampled:
        raise Refusal(
            "This attempt is already prepared, and its audit covered a sample. To audit every row, "
            "use `tipoc run` with --set pressure.audit=full. A formal pass needs a new attempt."
        )


@contextmanager
def _claimed(root: Path, is_new: bool) -> Iterator[None]:
    """Lock the attempt root. A new one is made, and taken away again if it gets no manifest."""
    made = [folder for folder in (root, *root.parents) if not folder.exists()]
    root.mkdir(parents=True, exist_ok=True)
    with locked(root):
        if is_new:
            resolve_attempt.require_empty(root)  # Again, now that no other init can slip in.
            for name in (MANIFEST, CLEANUP):  # A killed init's.
                (root / name).unlink(missing_ok=True)
        try:
            (root / "logs").mkdir(exist_ok=True)
            (root / "data").mkdir(mode=0o700, exist_ok=True)
            yield
        finally:
            if is_new and not (root / MANIFEST).exists():
                shutil.rmtree(root / "logs", ignore_errors=True)
                shutil.rmtree(root / "data", ignore_errors=True)
                (root / LAST_SEEN).unlink(missing_ok=True)
                for folder in made:
                    with suppress(OSError):  # Another attempt has come to share it.
                        folder.rmdir()


def _describe(call: Invocation, stage: Stage, env: Environment, receipt: ReceiptWriter) -> int:
    actions = [*describe_leftovers(env), *stage.describe(env, receipt)]
    receipt.record(DryRun(actions))
    document = receipt.document("pass", env.findings.all)
    print_result(to_json(document) if call.as_json else printable("\n".join(actions)) + "\n")
    env.console.say("This was a dry run: nothing was changed.")
    return 0


def _execute(call: Invocation, stage: Stage, env: Environment, receipt: ReceiptWriter) -> int:
    status: Status = "pass"
    had_reserve = env.attempt.has_reserve()
    try:
        try:
            with kept_awake(), _workspace(env.attempt, env.stage, receipt.folder):
                put_back_leftovers(env)
                stage.execute(env, receipt)
        finally:
            env.interrupts.ignore_from_now()
    except (Exception, KeyboardInterrupt) as error:
        _log.info("%s ended early", call.stage, exc_info=True)
        if isinstance(error, KeyboardInterrupt) or env.interrupts.seen.is_set():
            status = "interrupted"
            env.findings.fail(Code.INTERRUPTED, f"tipoc {call.stage} was interrupted.")
        elif isinstance(error, Refusal):
            if call.stage == "run":
                _remove_run_folder(receipt.folder)
            elif call.stage == "init":
                receipt.path.unlink(missing_ok=True)  # With it goes the whole attempt.
            with suppress(OSError):
                if had_reserve:
                    env.attempt.hold_reserve()
            raise
        else:
            code = error.code if isinstance(error, TipocError) else Code.ERROR
            env.findings.fail(code, *_sentences(error))
    if status == "pass" and env.findings.failures:
        status = "fail"
    if status == "fail":
        env.attempt.release_reserve()
    try:
        receipt.write(status)
    except OSError:
        for text in env.findings.failures:
            env.console.error(text)
        raise
    _finish(stage, env, receipt.path)
    return _report(call, env, receipt.path, status)


@contextmanager
def _workspace(attempt: Attempt, stage: StageName, folder: Path) -> Iterator[None]:
    if stage == "cleanup":  # It must get by on a full disk, and it has no sockets.
        attempt.release_reserve(for_cleanup=True)
        remove_stale_runtime(attempt.root)
        yield
        return
    with ExitStack() as stack:
        try:
            attempt.hold_reserve()
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(runtime_for(attempt))
        except OSError as error:
            attempt.release_reserve()
            error.filename = error.filename or attempt.root
            raise Refusal(*_sentences(error)) from error
        yield


def _remove_run_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # It holds earlier runs.
        folder.parent.rmdir()


def _finish(stage: Stage, env: Environment, receipt: Path) -> None:
    try:
        stage.finish(env, receipt)
    except Exception as error:
        _log.info("finish failed", exc_info=True)
        env.console.warn(f"The receipt stands, but not its report. {_sentences(error)[0]}")


def _sentences(error: Exception) -> list[str]:
    match error:
        case TipocError():
            return error.problems
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            where = f" at {error.filename}" if error.filename else ""
            return [f"The disk is full{where}. Free some space, and run the stage again."]
        case OSError(filename=path) if path:
            return [f"Cannot use {path}: {error.strerror}. Check the path and its permissions."]
        case DbError():
            from coordinator.engines.contact import problem_of  # Slow to import.

            return [problem_of(error)]
        case _:
            return [f"tipoc met a fault of its own: {type(error).__name__}: {redact(str(error))}"]


def _report(call: Invocation, env: Environment, receipt: Path, status: Status) -> int:
    """Returns the exit status."""
    console = env.console
    for text in env.findings.failures:
        console.error(text)
    if call.stage == "cleanup":
        for sentence in leftovers(call.scenario, env.attempt, env.scenario.cleanup.drop):
            console.say(sentence, "yellow")
    verdict = {"pass": "passed", "fail": "failed", "interrupted": "stopped"}[status]
    stalls = [each for each in env.findings.all if each.code == Code.STALL]
    console.say(
        f"{call.stage} {verdict}{_with_stalls(receipt) if stalls else ''}.",
        "bold green" if status == "pass" else "bold red",
    )
    console.say(f"Evidence: {shown_path(receipt)}")
    if (report := receipt.parent / "report.html").exists():
        console.say(f"Report:   {shown_path(report)}")
    if status != "pass":
        console.say(f"Logs:     {shown_path(env.attempt.logs)}")
    if call.stage == "run" and env.scenario.pressure.mode not in OF_VARIANTS:
        tell_sweep(call, env, receipt.parent)
    tell_next_command(call, env, status)
    if call.as_json:
        print_result(receipt.read_bytes())
    return EXIT_STATUS[status]


def _with_stalls(receipt: Path) -> str:
    windows = RunReceipt.read(receipt).windows
    return f", with {stall_phrase([x for each in windows for x in each.result.stalls])}"
