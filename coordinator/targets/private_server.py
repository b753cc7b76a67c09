"""The default target: a MariaDB that lives in the attempt root, and runs only during a stage."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import MySQLdb
import psutil

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt, opened_folder, try_lock
from coordinator.scenario.model import Scenario
from coordinator.targets import server_keeper
from coordinator.targets.resource_estimate import ResourceEstimate
from shared.base.errors import Failure, Refusal
from shared.base.host import raise_open_file_limit, usable_memory_bytes
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.session_settings import PREPARED_PER_SESSION

DATABASE = "tipoc"
_MIB = 2**20
_START_TIMEOUT_S = 1800  # Recovery after a crash replays the whole redo log.
_ALSO_SEARCHED = (
    "/usr/sbin",
    "/usr/libexec",
    "/opt/homebrew/opt/mariadb/bin",
    "/usr/local/opt/mariadb/bin",
)


def find_programs() -> tuple[str, str]:
    """The server and its installer."""
    path = os.pathsep.join([*os.get_exec_path(), *_ALSO_SEARCHED])
    server, installer = (shutil.which(x, path=path) for x in ("mariadbd", "mariadb-install-db"))
    if not server or not installer:
        raise Refusal(
            "The scenario has no target.url, and MariaDB is not installed to stand in. Install it "
            "(`apt install mariadb-server` or `brew install mariadb`), or set target.url."
        )
    return server, installer


def folder_of(attempt: Attempt) -> Path:
    return attempt.data / "mariadb"


def redo_log_bytes(size: int) -> int:
    return min(max(size // _MIB, 32), 4096) * _MIB


def _tuning(scenario: Scenario) -> dict[str, object]:
    """Sized to the world and the machine. Durability stays as the server ships it."""
    connections = min(max(2 * ResourceEstimate.of(scenario).connections, 200), 100_000)
    pool = min(max(3 * scenario.size, 256 * _MIB), usable_memory_bytes() * 2 // 5)
    return {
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


def _as_this_user() -> list[str]:
    return ["--user=root"] if os.geteuid() == 0 else []


@contextmanager
def _kept(command: list[str], log: Path, lock: int) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` until the block or this process ends. It holds `lock` while it lives."""
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-I", "-S", server_keeper.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            process_group=0,  # Ctrl-C is for the stage, which still needs the server.
        ) as keeper,
    ):
        try:
            yield keeper
        finally:
            assert keeper.stdin
            keeper.stdin.close()
            keeper.wait()


@contextmanager
def _sole_use(env: Environment) -> Iterator[int]:
    """Lock the server's folder, once the server of a killed stage has left it."""
    folder = folder_of(env.attempt)
    folder.mkdir(mode=0o700, exist_ok=True)
    with opened_folder(folder) as lock:
        if not try_lock(lock):
            env.console.say("Waiting for an earlier stage's MariaDB to shut down.")
            _stop_stray_server(folder)
            deadline_s = time.monotonic() + server_keeper.GRACE_S
            while not try_lock(lock):
                if time.monotonic() > deadline_s:
                    raise Refusal(f"A MariaDB still runs in {folder}. Stop it, and try again.")
                time.sleep(0.1)
        yield lock


def _stop_stray_server(folder: Path) -> None:
    """For when the keeper was killed along with its stage."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "server.pid").read_text()))
        if (folder / "data").samefile(process.cwd()):
            process.terminate()


def _failure(what: str, log: Path) -> Failure:
    lines = log.read_text(errors="replace").splitlines()[-60:]
    errors = [line for line in lines if "ERROR" in line][:3] or lines[-3:]
    return Failure(f"The private MariaDB {what}: {' '.join(errors)} Its log is {log}.")


def _install(attempt: Attempt, installer: str, log: Path, lock: int) -> None:
    folder = folder_of(attempt)
    shutil.rmtree(folder / "new", ignore_errors=True)
    link = attempt.runtime / "install"  # The installer is a script that trips over odd paths.
    link.symlink_to(folder)
    command = [
        installer,
        "--no-defaults",
        f"--datadir={link}/new",
        f"--tmpdir={link}/tmp",
        "--auth-root-authentication-method=normal",
        "--skip-test-db",
        "--skip-name-resolve",
        "--innodb-log-file-size=8M",
        *_as_this_user(),
    ]
    with _kept(command, log, lock) as keeper:
        if keeper.wait():
            raise _failure("could not be set up", log)
    link.unlink()
    (folder / "new").rename(folder / "data")


def _wait_until_up(endpoint: Endpoint, keeper: subprocess.Popen[bytes], log: Path) -> None:
    deadline_s = time.monotonic() + _START_TIMEOUT_S
    while keeper.poll() is None and time.monotonic() < deadline_s:
        with suppress(MySQLdb.Error):
            connect(endpoint, select_database=False, connect_timeout=1).close()
            return
        time.sleep(0.03)
    raise _failure("did not start", log)


@contextmanager
def private_server(env: Environment) -> Iterator[Endpoint]:
    attempt = env.attempt
    server, installer = find_programs()
    folder, log = folder_of(attempt), attempt.logs / "mariadb.log"
    # Root needs no password: the only way in is a socket in a folder closed to other users.
    endpoint = Endpoint("root", DATABASE, unix_socket=str(attempt.runtime / "mariadb.sock"))
    with _sole_use(env) as lock:
        (folder / "tmp").mkdir(exist_ok=True)
        if not (folder / "data").exists():
            _install(attempt, installer, log, lock)
        command = [
            server,
            "--no-defaults",
            f"--datadir={folder / 'data'}",
            "--tmpdir=../tmp",  # Relative, since the server splits this option at colons.
            f"--pid-file={folder / 'server.pid'}",
            f"--socket={endpoint.unix_socket}",
            "--skip-networking",
            *_as_this_user(),
            *(f"--{name}={value}" for name, value in _tuning(env.scenario).items()),
        ]
        with _kept(command, log, lock) as keeper:
            _wait_until_up(endpoint, keeper, log)
            try:
                yield endpoint
            finally:
                if keeper.poll() is not None:
                    env.findings.fail(
                        "server_stopped", *_failure("stopped by itself", log).problems
                    )


def remove(env: Environment) -> list[Path]:
    """Returns what it found in the server's folder and kept, as not its own."""
    folder = folder_of(env.attempt)
    with _sole_use(env):
        for path in (folder / name for name in ("data", "new", "tmp")):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
        (folder / "server.pid").unlink(missing_ok=True)
        kept = sorted(folder.iterdir())
        if not kept and not folder.is_symlink() and not folder.is_mount():
            folder.rmdir()
    return kept
