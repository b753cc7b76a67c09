"""The systemd and launchd units, with their paths moved to this checkout's."""

import plistlib
import subprocess
import sys
from pathlib import Path
from xml.parsers.expat import ExpatError

import psutil
import pytest

from tests.deploy.manifests import DEPLOY, fill_in
from tests.support.servers import free_port

pytestmark = pytest.mark.full
KEY = "a-fleet-key-for-a-unit"
SERVICE = DEPLOY / "systemd" / "tipoc-worker.service"
PLIST = DEPLOY / "launchd" / "tipoc-worker.plist"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's.")


def installed(unit, folder):
    text = unit.read_text().replace("/opt/tipoc/bin", str(Path(sys.executable).parent))
    return text.replace("/etc/tipoc", str(folder))


def complaints(text, folder):
    """An unknown key is only a warning to systemd, so the exit status would not show it."""
    (folder / SERVICE.name).write_text(text)
    command = ["systemd-analyze", "verify", folder / SERVICE.name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stderr or result.returncode == 0
    return [line for line in result.stderr.splitlines() if SERVICE.name in line]


@linux_only
def test_systemd_takes_the_unit(tmp_path):
    assert complaints(installed(SERVICE, tmp_path), tmp_path) == []


@linux_only
@pytest.mark.parametrize(("right", "wrong"), [("KillMode", "Kill"), ("-worker --", "-work --")])
def test_systemd_objects_to_a_spoiled_copy(tmp_path, right, wrong):
    assert complaints(installed(SERVICE, tmp_path).replace(right, wrong), tmp_path)


def test_a_spoiled_property_list_does_not_parse():
    with pytest.raises(ExpatError):
        plistlib.loads(PLIST.read_bytes().replace(b"; exec", b" && exec"))


def test_launchds_command_starts_a_worker_with_the_key_out_of_sight(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    env_file = fill_in(DEPLOY / "worker.env.example", {"TIPOC_FLEET_KEY": KEY})
    (tmp_path / "worker.env").write_text(env_file.replace("coordinator.example.com:7400", address))
    command = plistlib.loads(installed(PLIST, tmp_path).encode())["ProgramArguments"]
    with subprocess.Popen(command, env={}, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert f"Waiting for a coordinator at tcp://{address}" in process.stderr.readline()
            main = psutil.Process(process.pid)
            for each in (main, *main.children()):
                assert each.environ()["TIPOC_FLEET_KEY"] == KEY
                assert KEY not in " ".join(each.cmdline())
        finally:
            process.terminate()
    assert process.returncode == 0
