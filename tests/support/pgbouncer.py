"""A real PgBouncer in front of a test's PostgreSQL."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.ports import free_port
from tests.support.postgresql import own_folder, unprivileged
from tests.support.servers import wait_until


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pgbouncer(server, user, **settings):
    """Yields its port. It lets `user` in to every database."""
    folder, port = own_folder(), free_port()
    settings = {
        "listen_addr": "127.0.0.1",
        "listen_port": port,
        "unix_socket_dir": "",
        "auth_type": "trust",
        "auth_file": folder / "users",
        "default_pool_size": 60,
        **settings,
    }
    (folder / "users").write_text(f'"{user}" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.endpoint.port}\n[pgbouncer]\n"
        + "".join(f"{name} = {value}\n" for name, value in settings.items())
    )
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install PgBouncer."
    command = [program, "--quiet", folder / "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=folder, **unprivileged()) as process:
        try:
            wait_until(lambda: _listens(port), what="PgBouncer to start")
            yield port
        finally:
            process.kill()
            shutil.rmtree(folder)
