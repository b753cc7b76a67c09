"""BR's command lines, running them under TiUP, and whether BR can work on this cluster."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from attrs import frozen

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.engines.tidb.pd import flags_in, pd_problems
from coordinator.engines.tidb.release import release_in
from coordinator.engines.tidb.store_uri import br_key_problems, keyless_uri, safe_to_show
from coordinator.scenario.commands import Flags
from coordinator.scenario.model import Scenario
from coordinator.targets.locations import backup_store
from coordinator.targets.target import Target
from shared.object_store import StoreSpec, with_keys
from shared.world.catalog import TABLES

_GRACE_S = 30  # An interrupted BR turns PD's schedulers back on.
_LINES_KEPT = 200
_NO_FLAGS = Flags()
Action = Literal["backup", "restore"]
ACTIONS: tuple[Action, ...] = ("backup", "restore")
_OURS = (
    "--db",
    "--filter",
    "-f",
    "--pd",
    "-u",
    "--storage",
    "-s",
    "--ignore-stats",
    "--load-stats",
    "--use-checkpoint",
)
_STILL_REGISTERED = re.compile("already exists and is running|already being restored by task")
_SECRET_FLAG = re.compile(r"(access|account)[-_]key|crypter\.key(=|$)|session[-_]token")


@frozen
class TiupResult:
    status: int
    lines: tuple[str, ...]  # The last ones, free of secrets.

    @property
    def reason(self) -> str:
        errors = [line for line in self.lines if "Error:" in line]
        return (errors or self.lines or ["it said nothing"])[-1]


def run_tiup(
    arguments: Sequence[str],
    on_line: Callable[[str], None],
    environment: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
    private: Flags = _NO_FLAGS,
) -> TiupResult:
    """TiUP and the component inherit `descriptors`, and so any lock on them.

    The user's own flags, `private`, follow `arguments`, and their values are masked in the output.
    """
    lines: deque[str] = deque(maxlen=_LINES_KEPT)
    process = subprocess.Popen(
        ["tiup", *arguments, *private],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        pass_fds=descriptors,
        start_new_session=True,  # The component is TiUP's child: a group holds both.
        encoding="utf-8",
        errors="replace",
    )
    try:
        assert process.stdout
        for raw in process.stdout:
            if line := private.masked_in(safe_to_show(raw)):
                lines.append(line)
                on_line(line)
    except BaseException:
        _stop(process)
        raise
    process.stdout.close()
    return TiupResult(process.wait(), tuple(lines))


def _stop(process: subprocess.Popen[str]) -> None:
    try:
        with suppress(OSError, subprocess.TimeoutExpired):
            # TiUP would pass any other signal on, and a second one makes BR skip its tidying.
            os.killpg(process.pid, signal.SIGINT)
            process.communicate(timeout=_GRACE_S)
    finally:
        if process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@frozen
class Br:
    scenario: Scenario
    pd: str
    storage: StoreSpec

    @property
    def component(self) -> str:
        return self.scenario.baseline.tiup_component

    def arguments(self, action: Action, database: str) -> list[str]:
        """What follows `tiup`, up to baseline.extra_args. It holds no keys."""
        store = self.scenario.object_store
        return [
            self.component,
            action,
            *self._scope(database),
            # We start afresh after a break. Resuming onto dropped tables can lose rows.
            "--use-checkpoint=false",
            *(["--ignore-stats=false"] if action == "backup" else []),
            *(["--send-credentials-to-tikv=false"] if store.server_credentials == "own" else []),
        ]

    def _scope(self, database: str) -> list[str]:
        """Each table by name, since the database may also hold someone else's."""
        uri = keyless_uri(self.storage, self.scenario.object_store)
        escaped = database.replace('"', '""')
        filters = [f'--filter="{escaped}".{table}' for table in TABLES]
        return ["full", *filters, f"--pd={self.pd}", f"--storage={uri}"]

    def cure_for(self, reason: str, database: str) -> str:
        """For a backup or a restore that failed with these words."""
        if not _STILL_REGISTERED.search(reason):
            return "BR and the TiKV nodes must all reach the store."
        command = shlex.join(["tiup", self.component, "abort", "restore", *self._scope(database)])
        flags = " and baseline.extra_args" if self.scenario.baseline.extra_args else ""
        return (
            "An earlier restore still has its row in mysql.tidb_restore_registry. If no BR is "
            f"running, remove it with `{command}`, given the store's keys{flags}. If that finds "
            "no such task, delete the row."
        )

    def environment(self) -> dict[str, str]:
        keys = with_keys(self.storage)
        environment = os.environ | {
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.session_token,
            "BR_LOG_TO_TERM": "1",  # So its log is masked on the way into ours.
        }
        return {name: value for name, value in environment.items() if value is not None}

    def problems(self, target: Target, console: Console) -> list[str]:
        extra_args = self.scenario.baseline.extra_args
        return [
            *(_argument_problems(extra_args) or self._program_problems(target, console)),
            *br_key_problems(self.scenario, self.pd, flags_in(extra_args)),
            *pd_problems(target, self.pd, flags_in(extra_args)),
        ]

    def _program_problems(self, target: Target, console: Console) -> list[str]:
        if not shutil.which("tiup"):
            return [
                "A BR baseline needs TiUP, and no `tiup` is on PATH. "
                'Install it, or set baseline.kind to "reload".'
            ]
        server = release_in(target.version)
        cure = f'Set baseline.tiup_component to "br:{server or "vX.Y.Z"}".'
        console.say(f"Asking TiUP for {self.component}, which it downloads if need be.")
        result = run_tiup([self.component, "--version"], console.log)
        release = release_in("\n".join(result.lines))
        if result.status or not release:
            return [f"`tiup {self.component} --version` failed: {result.reason}. {cure}"]
        if server and release.series != server.series:
            return [f"`tiup {self.component}` is BR {release}, but TiDB is {server}. {cure}"]
        # Else a flag that only backup knows would fail a restore once the tables are dropped.
        extra_args = self.scenario.baseline.extra_args
        for action in ACTIONS if extra_args else ():
            arguments = [*self.arguments(action, target.database), "--help"]
            result = run_tiup(arguments, console.log, private=extra_args)
            if result.status:
                return [
                    f"BR's {action} does not take baseline.extra_args: {result.reason}. "
                    "Give only flags that both backup and restore know."
                ]
        return []


def _argument_problems(arguments: Sequence[str]) -> list[str]:
    problems = [
        f"baseline.extra_args holds {flag}, which tipoc must decide itself. Remove it."
        for flag in flags_in(arguments)
        if flag in _OURS
    ]
    if any(map(_SECRET_FLAG.search, arguments)):
        problems.append(
            "baseline.extra_args holds a key, which the process list would show. "
            "Use the usual AWS settings, or --crypter.key-file."
        )
    return problems


def br_problems(env: Environment, target: Target) -> list[str]:
    """What would keep a backup from being taken."""
    pd, storage = env.scenario.baseline.pd, backup_store(env.scenario, env.attempt)
    if not pd or not storage:
        return ["A BR baseline needs baseline.pd, and object_store.uri or baseline.storage_uri."]
    return Br(env.scenario, pd, storage).problems(target, env.console)
