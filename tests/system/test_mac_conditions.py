"""The four stages with what macOS lacks taken away. This is no test on a Mac."""

import os
import resource

import pytest

from tests.support.cli import Tipoc
from tests.support.fleets import settings
from tests.system.conftest import SHORT_RUN

pytestmark = pytest.mark.full

WITHOUT_LINUX = """
import os, resource, select, socket
for module, names in (
    (os, "fork sched_setscheduler sched_getscheduler sched_getaffinity sched_setaffinity "
         "SCHED_BATCH fdatasync posix_fadvise posix_fallocate pipe2 memfd_create eventfd "
         "pidfd_open splice copy_file_range getxattr setxattr listxattr O_DIRECT O_TMPFILE"),
    (select, "epoll"),
    (resource, "prlimit"),
    (socket, "TCP_KEEPIDLE TCP_QUICKACK TCP_CORK TCP_USER_TIMEOUT SO_PEERCRED SOCK_CLOEXEC"),
):
    for name in names.split():
        vars(module).pop(name, None)
with open(os.environ["STARTED"], "a") as started:
    print(os.getpid(), file=started)
"""


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def test_the_four_stages_pass_without_linux_calls_on_few_files_and_a_long_tmpdir(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_LINUX)
    temporary = tmp_path / ("long" * 30) / "T"
    temporary.mkdir(parents=True)
    tipoc = Tipoc(tmp_path / "Mes données", SHORT_RUN + "pressure.concurrency = 200")
    tipoc.env |= {
        "PYTHONPATH": f"{tmp_path}{os.pathsep}{tipoc.env['PYTHONPATH']}",
        "TMPDIR": str(temporary),
        "STARTED": str(tmp_path / "started"),
    }
    for stage in ("init", "prepare"):
        tipoc.passes(stage, preexec_fn=few_files)
    # Unpaced, 200 transactions would be under way at the end, and missing from so short a mix.
    alone = settings(fleet__local_workers=1, pressure__rate=100)
    [worker] = tipoc.passes("run", *alone, preexec_fn=few_files)["workers"]
    tipoc.passes("cleanup", preexec_fn=few_files)

    assert worker["customer_sessions"] + worker["market_sessions"] > 256
    assert str(worker["pid"]) in (tmp_path / "started").read_text().split()
    assert not (tipoc.root / "data" / "mariadb").exists()
    assert list(temporary.iterdir()) == []
