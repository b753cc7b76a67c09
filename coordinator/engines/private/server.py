"""The default target: a MariaDB that lives in the attempt root, and runs only during a stage."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from decimal import Decimal
from itertools import takewhile
from pathlib import Path

import psutil
from attrs import frozen

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt, opened_folder, try_lock
from coordinator.engines.private import keeper as server_keeper
from coordinator.engines.private.files import DATA, UNFINISHED, remove_folder, remove_tree
from coordinator.scenario.derived import global_tables
from coordinator.scenario.model import Scenario
from coordinator.scenario.own_sql import PRIVATE_DATABASE
from coordinator.targets.resource_estimate import ResourceEstimate, redo_log_bytes
from shared.base.errors import Failure, Refusal, TipocError
from shared.base.finding_codes import Code
from shared.base.host import raise_open_file_limit, usable_memory_bytes
from shared.base.waiting import polls
from shared.db.connections import connect
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.dialects.mysql.dialect import shown
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import query
from shared.db.session_settings import PREPARED_PER_SESSION

BY_HAND_SOCKET = "by-hand.sock"  # In the data folder, whose path may be too long for a socket.
_MIB = 2**20
_BINLOG = "binlog"
_LOAD_STATUS = "Innodb_buffer_pool_load_status"
_NOTICE_DEATH_S = 0.2
_INSTALL_TIMEOUT_S = 600
_START_TIMEOUT_S = 1800  # Recovery after a crash replays the whole redo log.
_SYSTEM_FOLDERS = ("/usr/sbin", "/usr/libexec")
_HOMEBREW_FOLDERS = (Path("/opt/homebrew/opt"), Path("/usr/local/opt"))
_SET_GLOBALLY = """
    SELECT VARIABLE_NAME, GLOBAL_VALUE, NUMERIC_MAX_VALUE IS NOT NULL
    FROM information_schema.SYSTEM_VARIABLES
    WHERE GLOBAL_VALUE_ORIGIN = 'SQL' AND READ_ONLY = 'NO'"""


def find_programs() -> tuple[str, str]:
    """The server and its installer."""
    unlinked = [str(x) for each in _HOMEBREW_FOLDERS for x in sorted(each.glob("mariadb*/bin"))]
    path = os.pathsep.join([*os.get_exec_path(), *_SYSTEM_FOLDERS, *unlinked])
    server, installer = (shutil.which(x, path=path) for x in ("mariadbd", "mariadb-install-db"))
    if not server or not installer:
        raise Refusal(
            "The scenario has no target.url, and MariaDB is not installed to stand in. Install it "
            "(`make install-server`, `apt install mariadb-server` or `brew install mariadb@11.4`), "
            "or set target.url."
        )
    return server, installer


def folder_of(attempt: Attempt) -> Path:
    return attempt.data / "mariadb"


def _tuning(scenario: Scenario) -> dict[str, object]:
    """Sized to the world and the machine. Durability stays as the server ships it."""
    connections = min(max(2 * ResourceEstimate.of(scenario).connections, 200), 100_000)
    pool = min(max(3 * scenario.size, 256 * _MIB), usable_memory_bytes() * 2 // 5)
    resizes = any("innodb_buffer_pool_size" in table for _, table in global_tables(scenario))
    return {
        # Some releases let the pool grow only as far as this, which is by default its first size.
        **({"loose-innodb-buffer-pool-size-max": usable_memory_bytes()} if resizes else {}),
        "innodb-buffer-pool-size": f"{pool // _MIB}M",
        "innodb-buffer-pool-dump-pct": 100,  # The next stage starts as warm as this one ends.
        "innodb-log-file-size": redo_log_bytes(scenario.size),
        "innodb-log-buffer-size": "32M",
        "innodb-sort-buffer-size": "16M",
        "innodb-flush-log-at-trx-commit": 1,
        "innodb-io-capacity": 2000,
        "max-connections": connections,
        "max-prepared-stmt-count": min(connections * PREPARED_PER_SESSION, 2**32 - 1),
        "table-open-cache": min(10 * connections, 2**15),
        "open-files-limit": raise_open_file_limit(),
        "character-set-server": "utf8mb4",
        "local-infile": 1,
    }


def _option(name: str, value: str) -> str:
    if name == "log_bin":  # Its option takes a path. The baseline leaves that folder out.
        return f"--log-bin=../tmp/{_BINLOG}" if value == "ON" else "--skip-log-bin"
    return f"--{name}={value}"


def _as_this_user() -> list[str]:
    return ["--user=root"] if os.geteuid() == 0 else []


@frozen
class _Kept:
    keeper: subprocess.Popen[bytes]
    log: Path
    log_start: int  # What stands before it is from earlier stages.

    def failure(self, what: str, code: Code = Code.ERROR) -> Failure:
        with self.log.open("rb") as file:
            file.seek(self.log_start)
            lines = file.read().decode(errors="replace").splitlines()
        reasons = [line for line in lines if "ERROR" in line.upper() and "[Note]" not in line][:3]
        status = self.keeper.poll() or 0
        if status > server_keeper.BY_SIGNAL:
            killer = signal.Signals(status - server_keeper.BY_SIGNAL)
            hint = ", as it would be if memory ran out" if killer is signal.SIGKILL else ""
            reasons.insert(0, f"It was ended by {killer.name}{hint}.")
        return Failure(
            " ".join([f"The private MariaDB {what}.", *reasons, f"Its log is {self.log}."]),
            code=code,
        )


@contextmanager
def _kept(attempt: Attempt, console: Console, command: list[str], lock: int) -> Iterator[_Kept]:
    """Run `command` until the block or this process ends. It holds `lock` while it lives."""
    log = attempt.logs / "mariadb.log"
    with log.open("ab") as output:
        log_start = output.tell()
        keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", server_keeper.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            process_group=0,  # Ctrl-C is for the stage, which still needs the server.
        )
    try:
        yield _Kept(keeper, log, log_start)
    finally:
        assert keeper.stdin
        keeper.stdin.close()
        with console.waiting("the private MariaDB to shut down", server_keeper.GRACE_S):
            keeper.wait()


@contextmanager
def _sole_use(attempt: Attempt, console: Console) -> Iterator[int]:
    """Lock the server's folder, once the server of a killed stage has left it."""
    folder = folder_of(attempt)
    folder.mkdir(mode=0o700, exist_ok=True)
    with opened_folder(folder) as lock:
        if not try_lock(lock):
            console.say("Waiting for an earlier stage's MariaDB to shut down.")
            _stop_stray_server(folder)
            if not any(try_lock(lock) for _ in polls(server_keeper.GRACE_S, 0.1)):
                raise Refusal(f"A MariaDB still runs in {folder}. Stop it, and try again.")
        yield lock


def _stop_stray_server(folder: Path) -> None:
    """For when the keeper was killed along with its stage."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "server.pid").read_text()))
        if (folder / DATA).samefile(process.cwd()):
            process.terminate()


def _install(attempt: Attempt, console: Console, installer: str, lock: int) -> None:
    folder = folder_of(attempt)
    remove_tree(folder / UNFINISHED)
    link = attempt.runtime / "install"  # The installer is a script that trips over odd paths.
    link.symlink_to(folder)
    command = [
        installer,
        "--no-defaults",
        f"--datadir={link}/{UNFINISHED}",
        f"--tmpdir={link}/tmp",
        "--auth-root-authentication-method=normal",
        "--skip-test-db",
        "--skip-name-resolve",
        "--innodb-log-file-size=8M",
        *_as_this_user(),
    ]
    with (
        _kept(attempt, console, command, lock) as kept,
        console.waiting("the private MariaDB to be set up", _INSTALL_TIMEOUT_S),
    ):
        with suppress(subprocess.TimeoutExpired):
            kept.keeper.wait(_INSTALL_TIMEOUT_S)
        if kept.keeper.poll() != 0:
            raise kept.failure("could not be set up")
    link.unlink()
    (folder / UNFINISHED).rename(folder / DATA)


def _wait_until_up(endpoint: Endpoint, kept: _Kept) -> None:
    for _ in takewhile(lambda _: kept.keeper.poll() is None, polls(_START_TIMEOUT_S, 0.03)):
        with suppress(DbError):
            connect(endpoint, select_database=False, connect_timeout=1).close()
            return
    raise kept.failure("did not start")


class PrivateServer:
    """A stage's own. While it is stopped, the stage may copy or replace `data`."""

    def __init__(self, env: Environment, program: str, lock: int) -> None:
        self._env, self._program, self._lock = env, program, lock
        self.folder = folder_of(env.attempt)
        self.data = self.folder / DATA
        # Root needs no password: the only way in is a socket in a folder closed to other users.
        socket = str(env.attempt.runtime / "mariadb.sock")
        self.endpoint = Endpoint("root", PRIVATE_DATABASE, unix_socket=socket)
        self._running = ExitStack()
        self._kept: _Kept | None = None
        self._chosen: dict[str, str] = {}  # By `target.global`, of those that need a restart.

    def start(self, *options: str) -> None:
        env = self._env
        command = [
            self._program,
            "--no-defaults",
            f"--datadir={self.data}",
            "--tmpdir=../tmp",  # Relative, since the server splits this option at colons.
            f"--pid-file={self.folder / 'server.pid'}",
            f"--socket={self.endpoint.unix_socket}",
            "--skip-networking",
            *_as_this_user(),
            *(f"--{name}={value}" for name, value in _tuning(env.scenario).items()),
            *(_option(name, value) for name, value in self._chosen.items()),
            *options,
        ]
        for path in (self.folder / "tmp").glob(f"{_BINLOG}.*"):  # It may be of other files.
            path.unlink()
        self._kept = self._running.enter_context(
            _kept(env.attempt, env.console, command, self._lock)
        )
        with env.console.waiting("the private MariaDB to start", _START_TIMEOUT_S):
            _wait_until_up(self.endpoint, self._kept)

    def close(self) -> None:
        self._kept = None
        self._running.close()

    def stop(self) -> None:
        """Its files are then whole, and need no recovery."""
        self.require_running()
        kept = self._kept
        self.close()
        if kept and kept.keeper.returncode:
            raise kept.failure("did not shut down cleanly", Code.SERVER_STOPPED)

    def kill(self) -> None:
        """For files that are about to be replaced, and so are not worth writing out."""
        with suppress(psutil.NoSuchProcess):
            for server in psutil.Process(self._kept.keeper.pid).children() if self._kept else ():
                server.kill()
        self.close()

    @contextmanager
    def restarted(self) -> Iterator[None]:
        """The block stops it. It comes back with an empty buffer pool, and the same settings."""
        with self._keeping_settings():
            yield
            self.start("--innodb-buffer-pool-load-at-startup=0")

    def restart_with(self, chosen: Mapping[str, str]) -> str | None:
        """It comes back as warm as it was. Returns why it kept its earlier options, if it did."""
        earlier, problem = self._chosen, None
        with self._keeping_settings():
            self.stop()
            try:
                self._chosen = earlier | dict(chosen)
                self.start()
            except Failure as failure:
                self.close()
                self._chosen, problem = earlier, failure.problems[0]
                self.start()
        with (
            connect(self.endpoint, select_database=False) as connection,
            self._env.console.waiting("the private MariaDB to fill its pool", _START_TIMEOUT_S),
        ):
            for _ in polls(_START_TIMEOUT_S, 0.05):
                [state] = shown(connection, "GLOBAL STATUS", [_LOAD_STATUS]).values()
                if not state.startswith(("Loading", "Loaded")):
                    break
        return problem

    @contextmanager
    def _keeping_settings(self) -> Iterator[None]:
        with connect(self.endpoint, select_database=False) as connection:
            changed = query(connection, _SET_GLOBALLY)
        yield
        with connect(self.endpoint, select_database=False) as connection:
            for name, value, is_number in changed:
                typed = Decimal(value) if is_number else value
                query(connection, f"SET GLOBAL {quote_name(name)} = %s", [typed])

    def require_running(self, within_s: float = 0) -> None:
        """Raises Failure if it has stopped by itself, or does within that time."""
        if kept := self._kept:
            with suppress(subprocess.TimeoutExpired):
                kept.keeper.wait(within_s)
                raise kept.failure("stopped while it was in use", Code.SERVER_STOPPED)


@contextmanager
def private_server(env: Environment, *options: str) -> Iterator[PrivateServer]:
    program, installer = find_programs()
    with (
        _sole_use(env.attempt, env.console) as lock,
        closing(PrivateServer(env, program, lock)) as server,
    ):
        (server.folder / "tmp").mkdir(exist_ok=True)
        if not server.data.exists():
            _install(env.attempt, env.console, installer, lock)
        server.start(*options)
        try:
            yield server
        except (DbError, TipocError):
            # If it has stopped, that is the cause to tell. Its clients notice its death first.
            server.require_running(_NOTICE_DEATH_S)
            raise
        server.require_running()


def command_by_hand(attempt: Attempt) -> str:
    """For a user who wants to reach the server between stages."""
    folder = folder_of(attempt)
    options = [f"--datadir={folder / DATA}", f"--socket={BY_HAND_SOCKET}", "--skip-networking"]
    return shlex.join(["mariadbd", "--no-defaults", *options, *_as_this_user()])


def remove(attempt: Attempt, console: Console) -> list[Path]:
    """Returns what it found in the server's folder and kept, as not its own."""
    folder = folder_of(attempt)
    if not folder.exists():
        return []
    with _sole_use(attempt, console):
        remove_tree(folder / "tmp")
        (folder / "server.pid").unlink(missing_ok=True)
        return remove_folder(folder)
