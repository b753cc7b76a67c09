"""A cleanup removes no private MariaDB that it could not ask."""

from unittest.mock import Mock

import pytest

from coordinator.engines.private import contents as private_contents
from coordinator.engines.private.server import folder_of
from coordinator.scenario.model import Scenario
from coordinator.stages import cleanup
from coordinator.stages.receipt_writer import ReceiptWriter
from coordinator.targets.locations import file_copy_folder
from shared.base.errors import Failure
from tests.support.cli import stage_environment


@pytest.mark.parametrize("has_room", [False, True])
def test_a_server_that_cannot_start_is_kept_and_the_rest_goes_first(
    tmp_path, monkeypatch, has_room
):
    with stage_environment(tmp_path, Scenario("trial", 10 * 2**20), "cleanup") as env:
        accounts = folder_of(env.attempt) / "data/mysql/global_priv.MAD"
        accounts.parent.mkdir(parents=True)
        accounts.write_text("mine")
        (copy := file_copy_folder(env.attempt)).mkdir()

        def has_room_to_start(*_):
            assert not copy.exists()
            return has_room

        monkeypatch.setattr(private_contents, "has_room_to_start", has_room_to_start)
        monkeypatch.setattr(private_contents, "private_server", Mock(side_effect=Failure("No.")))
        cleanup.execute(env, ReceiptWriter(env, tmp_path))
    assert accounts.read_text() == "mine"
    [found] = env.findings.all
    assert found.code == "data_remains"
    assert f"delete {folder_of(env.attempt)}" in found.text
