"""What differs on macOS, played on this machine. This is no test on a Mac."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from coordinator.evidence import files
from shared.base import host
from tests.support.servers import ROOT, wait_until


def program(folder, name, script=""):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def full_flush_fails(monkeypatch, number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", fail)


def test_a_volume_without_the_full_flush_gets_the_plain_one(tmp_path, monkeypatch):
    full_flush_fails(monkeypatch, errno.ENOTSUP)
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    files.write_text(tmp_path / "a", "whole")
    assert (tmp_path / "a").stat().st_ino in flushed


def test_a_full_flush_that_fails_is_still_an_error(tmp_path, monkeypatch):
    full_flush_fails(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        files.write_text(tmp_path / "a", "whole")


def test_the_kernels_cap_on_open_files_is_the_limit(tmp_path, monkeypatch):
    program(tmp_path, "sysctl", '[ "$2" = kern.maxfilesperproc ] && echo 200')
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(host, "_files_per_process", host._files_per_process.__wrapped__)
    assert host.raise_open_file_limit() == 200


def test_a_mac_is_kept_awake_for_just_as_long_as_asked(tmp_path, monkeypatch):
    said = tmp_path / "said"
    program(tmp_path, "caffeinate", f'echo $$ "$@" > "{said}"; exec sleep 600')
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(sys, "platform", "darwin")
    with host.kept_awake():
        pid, *arguments = wait_until(lambda: said.exists() and said.read_text().split())
        assert arguments == ["-i", "-w", str(os.getpid())]
        assert psutil.pid_exists(int(pid))
    assert not psutil.pid_exists(int(pid))


@pytest.mark.parametrize(
    ("has_mysql", "wanted", "installed"),
    [(True, [], ""), (False, [], "mariadb-connector-c"), (True, ["server"], "mariadb@11.4")],
)
def test_homebrew_installs_only_what_is_lacking(tmp_path, has_mysql, wanted, installed):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    common = tmp_path / "scripts" / "common.sh"
    common.write_text(common.read_text() + f'PATH="{tmp_path}"\n')  # Only the programs below.
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("cc", "openssl", ".venv/bin/python"):
        program(tmp_path, name)
    program(tmp_path, "uname", "echo Darwin")
    program(tmp_path, "brew", f'if [ "$1" = --prefix ]; then echo "{tmp_path}"; else echo "$@"; fi')
    program(
        tmp_path, "pkg-config", "case $2:$PKG_CONFIG_PATH in mysql*/opt/mysql/*) ;; *) false; esac"
    )
    if has_mysql:
        (tmp_path / "opt/mysql/lib/pkgconfig").mkdir(parents=True)
    said = subprocess.check_output(["scripts/install-system.sh", *wanted], cwd=tmp_path, text=True)
    assert said.split()[1:] == installed.split()
