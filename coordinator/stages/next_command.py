"""The command that a stage suggests as it ends. It must work when it is pasted."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from coordinator.attempt.command import Invocation
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.receipt import Status
from coordinator.evidence.world_state import WorldState
from coordinator.scenario.derived import restores_first
from coordinator.scenario.entries import as_toml, read_options
from coordinator.scenario.exporter_urls import parse_exporter_url
from coordinator.scenario.keys import KEYS
from coordinator.scenario.urls import parse_url
from coordinator.stages.attempt_search import find_without_file
from coordinator.stages.overrides import Overrides
from shared.base.errors import Refusal

_NEXT_STAGE = {"init": "prepare", "prepare": "run", "run": "cleanup", "cleanup": "guard"}


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def tell_next_command(call: Invocation, env: Environment, status: Status) -> None:
    attempt = env.attempt
    needs_restore = call.stage == "run" and status != "pass" and _needs_restore(env)
    if status == "pass":
        stage = "run" if attempt.attached_to and call.stage == "init" else _NEXT_STAGE[call.stage]
    elif call.stage == "init" or (needs_restore and attempt.attached_to):  # It cannot restore.
        stage = "cleanup"
    else:
        stage = call.stage
    if stage == "guard" and not any(attempt.root.glob("runs/*")):
        return  # There is no result to check.
    words = _naming_the_attempt(call, attempt, stage)
    if stage == call.stage:  # Without its options it would be another run, or drop more.
        words += _options(call, env, {"pressure.restore": True} if needs_restore else {})
    env.console.say(f"Next:     {shlex.join(words)}")


def tell_sweep(call: Invocation, env: Environment, folder: Path) -> None:
    """The sweep that would test the cure for a run's main cause."""
    from coordinator.report.advice import sweep_for_main_cause  # Only `run` has imported it.

    with suppress(Refusal):  # The stage has said why there is no report.
        if keys := sweep_for_main_cause(folder):
            words = [*_naming_the_attempt(call, env.attempt, "run"), *_options(call, env, keys)]
            env.console.say(f"Sweep:    {shlex.join(words)}")


def _options(call: Invocation, env: Environment, more: Mapping[str, object]) -> list[str]:
    """The call's own with `more`, and without those that a mode among `more` would not read."""
    given = Overrides.of(read_options(call.options))
    values = {**given.public, **more}
    if mode := more.get("pressure.mode"):
        unread = {name for name, key in KEYS.items() if key.modes and mode not in key.modes}
        values = {key: value for key, value in values.items() if key not in unread}
    if given.private:
        env.console.say(
            f"The next command leaves out {', '.join(given.private)}, since a command may "
            "hold a secret. Add that again to repeat this call exactly."
        )
    if "target.url" in values and any(parse_url(x).password for x in env.scenario.target.url):
        env.console.say("The next command needs the URL's password in TIPOC_DB_PASSWORD.")
    exporters = map(parse_exporter_url, env.scenario.target.host_metrics)
    if "target.host_metrics" in values and any(each.password for each in exporters):
        env.console.say("The next command leaves out the exporters' passwords. Put them back.")
    return [word for key, value in values.items() for word in ("--set", f"{key}={as_toml(value)}")]


def _needs_restore(env: Environment) -> bool:
    from coordinator.load.restore import is_restoring  # Slow to import, and only `run` has it.

    with suppress(Refusal):  # The next run names a file that is damaged.
        is_unfit = WorldState.read(env.attempt.root).damage or is_restoring(env.attempt)
        return bool(is_unfit) and not restores_first(env.scenario)
    return False


def _naming_the_attempt(call: Invocation, attempt: Attempt, stage: str) -> list[str]:
    words = ["tipoc-guard"] if stage == "guard" else ["tipoc", stage]
    where = ["--attempt-root", shown_path(attempt.root)]
    if call.scenario and stage != "guard":
        return [*words, str(call.scenario), *(where if call.attempt_root else [])]
    return words if _is_the_default(call, attempt, stage) else words + where


def _is_the_default(call: Invocation, attempt: Attempt, command: str) -> bool:
    """Whether that command, given nothing, would take this attempt."""
    if call.scenario or call.attempt_root:
        return False
    with suppress(Refusal):
        return find_without_file(command, None).root == attempt.root
    return False
