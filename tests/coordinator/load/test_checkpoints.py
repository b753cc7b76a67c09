import pytest
from attrs import evolve

from coordinator.evidence.load import ImportReceipt
from coordinator.load.checkpoints import (
    Identity,
    TableCheckpoints,
    TableState,
    UnitCheckpoint,
    UnitJournal,
)
from coordinator.scenario.model import LOAD_DATA
from shared.db.digest import Digest
from shared.object_store import ObjectReceipt, PartReceipt
from shared.protocol.generation import TableResult, UnitResult

OURS = Identity("trial", "a1", 10 * 2**20, "plan")
OTHERS = [
    evolve(OURS, run_id="other"),
    evolve(OURS, attempt_id="a2"),
    evolve(OURS, profile_id=50 * 2**30),
    evolve(OURS, plan_digest="other"),
]


def unit(number, build="b1"):
    stored = ObjectReceipt(
        "trade/0.csv", "s3://b/0", 4, "ab", (PartReceipt(1, 4, "m", "e", "ab"),), 1
    )
    tables = {"trade": TableResult(Digest.of(1, 2**255), (stored,))}
    return UnitCheckpoint(UnitResult(number, tables, 1.0, 0.5), build, 2.0)


def journal_at(path, identity=OURS):
    journal = UnitJournal(path, identity)
    journal.begin()
    return journal


@pytest.mark.parametrize("other", OTHERS)
def test_a_checkpoint_counts_only_if_all_of_its_identity_matches(tmp_path, other):
    journal_at(tmp_path / "units").add(unit(0))
    receipt = ImportReceipt(LOAD_DATA, 1)
    TableCheckpoints(tmp_path, {"trade": OURS}).write("trade", TableState.IMPORTED, receipt)

    assert TableCheckpoints(tmp_path, {"trade": OURS}).state("trade") is TableState.IMPORTED
    assert list(journal_at(tmp_path / "units").latest()) == [unit(0)]

    foreign = TableCheckpoints(tmp_path, {"trade": other})
    assert (foreign.state("trade"), foreign.foreign) == (None, ["trade"])
    assert list(journal_at(tmp_path / "units", other).latest()) == []


@pytest.mark.parametrize("text", ["", "{", '{"format_version": 1, "state": "imported"}'])
def test_a_damaged_table_checkpoint_is_not_honoured(tmp_path, text):
    (tmp_path / "trade.json").write_text(text)
    assert TableCheckpoints(tmp_path, {"trade": OURS}).state("trade") is None


def test_a_journal_torn_anywhere_loses_only_its_last_unit(tmp_path):
    path = tmp_path / "units"
    journal = journal_at(path)
    journal.add(unit(0))
    intact = path.stat().st_size
    journal.add(unit(1))
    whole = path.read_bytes()
    for end in range(intact, len(whole), 7):
        path.write_bytes(whole[:end])
        journal_at(path).add(unit(2))
        assert list(journal.latest()) == [unit(0), unit(2)]


@pytest.mark.parametrize("line", [b"7", b'{"result": {"number": 0}}', b'{"build": "\xff"}'])
def test_a_misshapen_line_is_a_unit_that_is_not_done(tmp_path, line):
    journal = journal_at(path := tmp_path / "units")
    journal.add(unit(0))
    path.write_bytes(path.read_bytes() + b"\n" + line)
    assert list(journal.latest()) == [unit(0)]


def test_a_unit_that_was_made_again_counts_once(tmp_path):
    journal = journal_at(tmp_path / "units")
    for checkpoint in (unit(0), unit(1), unit(0, "b2")):
        journal.add(checkpoint)
    assert list(journal.latest()) == [unit(1), unit(0, "b2")]
