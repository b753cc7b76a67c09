"""The record of what `target.global` has changed, where a stage ends at a bad moment."""

from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from coordinator.attempt.folder import Attempt
from coordinator.engines.mysql.global_variables import MysqlGlobals
from coordinator.evidence.codec import write_parts
from coordinator.evidence.global_variables import Undo, UndoLog
from coordinator.scenario.model import Scenario, TargetSettings
from coordinator.stages import cleanup, runner
from coordinator.stages.overrides import private_file
from coordinator.stages.receipt_writer import ReceiptWriter
from coordinator.targets.global_keeper import GlobalKeeper, still_changed, undo_log
from coordinator.targets.global_variables import Variable
from tests.support.cli import stage_environment

LEFT = UndoLog([Undo("127.0.0.1:1", "one", "size", "10", "10", "SET GLOBAL size = 10;", ["20"])])


class InterruptedOnce(MysqlGlobals):
    """It rounds to tens, and Ctrl-C comes while it is at its first change."""

    def __init__(self):
        self.size, self.writes = 10, 0

    def identity(self, at):
        return "one"

    def read(self, at, names):
        return {"size": Variable(str(self.size), str(self.size))}

    def write(self, at, stored):
        self.size, self.writes = round(int(stored["size"]), -1), self.writes + 1
        if self.writes == 1:
            raise KeyboardInterrupt
        return {}


def test_a_value_that_was_rounded_as_ctrl_c_came_is_put_back(tmp_path):
    server, target, at = InterruptedOnce(), Mock(), Mock(address="127.0.0.1:1")
    target.engine.global_variables.return_value = server
    target.topology.writers = target.topology.endpoints = [at]
    scenario = Scenario("trial", 2**24, target=TargetSettings(global_variables={"size": 48}))
    with stage_environment(tmp_path, scenario) as env:
        keeper = GlobalKeeper(env, target)
        with pytest.raises(KeyboardInterrupt):
            keeper.hold({"size": 48})
        assert server.size == 50
        keeper.close()
    assert (server.size, still_changed(env.attempt)) == (10, [])


@pytest.mark.parametrize("is_left", [False, True])
def test_cleanup_keeps_the_passwords_while_a_value_is_left(tmp_path, monkeypatch, is_left):
    monkeypatch.setattr(Attempt, "has_lost_baseline", lambda *_: True)
    with stage_environment(tmp_path, Scenario("trial", 2**24), "cleanup") as env:
        private_file(env.attempt).write_text("{}")
        if is_left:
            write_parts(undo_log(env.attempt), LEFT)
        cleanup.execute(env, ReceiptWriter(env, tmp_path))
    assert private_file(env.attempt).exists() == undo_log(env.attempt).exists() == is_left


def test_a_prepare_with_nothing_to_do_still_turns_to_what_is_left(tmp_path, monkeypatch):
    with stage_environment(tmp_path, Scenario("trial", 2**24)) as env:
        write_parts(undo_log(env.attempt), LEFT)
    opener = Mock(existing_attempt=lambda _: (Mock(scenario=env.scenario), env.attempt))
    monkeypatch.setattr(runner, "resolve_attempt", opener)
    monkeypatch.setattr(runner, "_claimed", lambda *_, **__: nullcontext())
    monkeypatch.setattr(runner, "_report", lambda _, env, *__: env.findings.all)
    monkeypatch.setattr(Attempt, "has_passed", lambda *_: True)
    call = Mock(stage="prepare", dry_run=False)
    [found] = runner._open_and_run(call, env.console, env.interrupts)
    assert "SET GLOBAL size = 10;" in found.text  # The scenario no longer names the address.
