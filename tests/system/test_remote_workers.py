import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
import zmq

from shared.protocol import wire
from shared.protocol.caller import Caller
from shared.protocol.keys import Keys, ListenerKind
from shared.protocol.messages import Hello, Reply, View, Watch
from tests.support.cli import Tipoc
from tests.support.fleets import FLEET_KEY, OPEN_ENDED, lent_machine, running, settings
from tests.support.servers import ROOT, free_port
from tests.system.conftest import SHORT_RUN
from tests.system.survival import TTL_S, fleet_changes, survived, text_of

MONITOR_KEY = "a monitor key for tests"


def tcp():
    return f"tcp://127.0.0.1:{free_port()}"


def keys(monkeypatch, listener_kind, secret):
    monkeypatch.setenv(listener_kind.value, secret)
    return Keys.for_listener(listener_kind)


@pytest.mark.full
@pytest.mark.usefixtures("default_fleet")
def test_a_waiting_worker_serves_one_stage_after_another(prepared, tmp_path):
    address = tcp()
    fleet = settings(fleet__listen=address, fleet__expect_workers=1)
    with lent_machine(address, tmp_path / "log", key=f"{FLEET_KEY}\n") as machine:
        first, second = (prepared.passes("run", *fleet) for _ in range(2))
    assert machine.returncode == 0
    assert first["workers"][0]["pid"] == second["workers"][0]["pid"]
    assert first["topology"]["local_workers"] == 0


@pytest.mark.full
def test_without_an_object_store_only_local_workers_generate(tmp_path):
    address = tcp()
    scenario = f'{SHORT_RUN}fleet.listen = "{address}"\nfleet.expect_workers = 1'
    tipoc = Tipoc(tmp_path, scenario, env={"TIPOC_FLEET_KEY": FLEET_KEY})
    tipoc.passes("init")
    with lent_machine(address, tmp_path / "log"):
        assert "object_store.uri" in text_of(tipoc.passes("prepare"), "idle_workers")
    log = (tmp_path / "log").read_text()
    assert "Joined prepare as " in log
    remote = log.split("Joined prepare as ")[1].split(".")[0]
    journal = (tipoc.root / "logs" / "prepare-events.jsonl").read_text()
    assert '"event":"lease_granted"' in journal
    assert f'"event":"lease_granted","worker":"{remote}"' not in journal


@pytest.mark.usefixtures("default_fleet")
def test_a_listener_without_its_key_is_refused(prepared, monkeypatch):
    monkeypatch.setitem(prepared.env, "TIPOC_FLEET_KEY", "")
    fleet = settings(fleet__listen=tcp(), fleet__expect_workers=1)
    assert "TIPOC_FLEET_KEY" in prepared.refuses("run", *fleet)


@pytest.mark.usefixtures("default_fleet")
def test_one_key_for_both_listeners_is_refused(prepared, monkeypatch):
    monkeypatch.setitem(prepared.env, "TIPOC_MONITOR_KEY", FLEET_KEY)
    fleet = settings(fleet__listen=tcp(), fleet__expect_workers=1, fleet__monitor_listen=tcp())
    assert "different values" in prepared.refuses("run", *fleet)


@pytest.mark.parametrize(
    ("address", "key", "cure"),
    [("tcp://127.0.0.1:1", "", "TIPOC_FLEET_KEY is not set"), ("nowhere", "k", "tcp://HOST:PORT")],
)
def test_the_worker_command_refuses_bad_input(address, key, cure):
    command = [sys.executable, "-m", "worker.cli", "--coordinator", address]
    env = os.environ | {"TIPOC_FLEET_KEY": key}
    result = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 2
    assert cure in result.stderr


@pytest.mark.full
@pytest.mark.usefixtures("default_fleet")
def test_a_worker_with_a_wrong_key_or_build_is_told_what_to_check(prepared, tmp_path, monkeypatch):
    for package in ("coordinator", "shared", "worker"):
        shutil.copytree(ROOT / package, tmp_path / "other" / package)
    with (tmp_path / "other" / "worker" / "cli.py").open("a") as source:
        source.write("# Another build.\n")
    address = tcp()
    fleet = settings(fleet__listen=address, fleet__expect_workers=1, fleet__join_timeout=10)
    with (
        lent_machine(address, tmp_path / "key.log", key="another key, as long"),
        lent_machine(address, tmp_path / "build.log", 2, source=tmp_path / "other") as other_build,
    ):
        refusal = prepared.refuses("run", *fleet)
        assert other_build.poll() is None
        upgraded = {**prepared.env, "PYTHONPATH": str(tmp_path / "other")}
        with monkeypatch.context() as patch:
            patch.setattr(prepared, "env", upgraded)
            assert prepared.passes("run", *fleet)["topology"]["local_workers"] == 0
    assert "Only 0 of 1 worker" in refusal
    assert "another build" in refusal
    assert "TIPOC_FLEET_KEY is the same on both sides" in (tmp_path / "key.log").read_text()
    assert (tmp_path / "build.log").read_text().count("Install the same tipoc") == 1


@pytest.mark.full
def test_strangers_and_junk_get_nowhere_and_the_run_goes_on(prepared, monkeypatch):
    fleet, monitor = tcp(), tcp()
    monkeypatch.setitem(prepared.env, "TIPOC_MONITOR_KEY", MONITOR_KEY)
    fleet_keys = keys(monkeypatch, ListenerKind.FLEET, FLEET_KEY)
    monitor_keys = keys(monkeypatch, ListenerKind.MONITOR, MONITOR_KEY)
    # It knows the server's public key, so only the authenticator stands in its way.
    stranger = Keys(fleet_keys.server_secret, zmq.curve_keypair()[1])
    hello = Hello("key", "host", 1, "build")
    arguments = settings(
        fleet__listen=fleet,
        fleet__monitor_listen=monitor,
        fleet__local_workers=1,
        fleet__expect_workers=1,
        pressure__duration=OPEN_ENDED,
        pressure__rate=50,
    )
    with running(prepared, "run", *arguments) as stage, zmq.Context() as context:
        stage.until_second(0)
        for address, held in (
            (fleet, None),
            (fleet, stranger),
            (fleet, monitor_keys),
            (monitor, monitor_keys),
        ):
            with closing(Caller(address, held, Reply)) as caller:
                assert caller.ask(hello, 0.5) is None
        with closing(Caller(monitor, monitor_keys, View)) as caller:
            assert caller.ask(Watch(), 60).snapshot["stage"] == "run"
        with context.socket(zmq.DEALER) as sender, context.socket(zmq.DEALER) as stalled:
            sender.linger = stalled.linger = 0
            fleet_keys.secure_client(sender)
            sender.connect(fleet)
            for frame in (b"\xff", b'[9,"Hello",1,{}]', b" " * (wire.MAX_MESSAGE_BYTES + 1)):
                sender.send(frame)
            stalled.rcvhwm = 1
            monitor_keys.secure_client(stalled)
            stalled.connect(monitor)
            for serial in range(500):
                stalled.send(wire.encode(serial, Watch()))
            stage.until(lambda now: sum(now["dropped_messages"].values()) >= 4, "all the junk")
            receipt = stage.finish().receipt()
    assert receipt["leases"]["dropped_messages"] == {"junk": 2, "wrong_version": 1, "oversize": 1}
    assert fleet_changes(receipt) == []


@pytest.mark.full
@pytest.mark.usefixtures("default_fleet")
def test_a_remote_worker_outlives_a_killed_coordinator_and_serves_the_next(prepared, tmp_path):
    address = tcp()
    fleet = settings(fleet__listen=address, fleet__expect_workers=1)
    long = settings(pressure__duration=OPEN_ENDED, fleet__lease_ttl=TTL_S)
    with lent_machine(address, tmp_path / "log"):
        with running(prepared, "run", *fleet, *long) as stage:
            [worker] = stage.until_measured("trade_order", 30)["workers"]
            stage.process.kill()
        with running(prepared, "run", *fleet) as stage:
            receipt = survived(stage)
    assert receipt["recovery"]["cancelled_trades"] > 0
    assert receipt["workers"][0]["pid"] == worker["pid"]
