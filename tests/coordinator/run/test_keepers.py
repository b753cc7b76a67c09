"""What a run keeps of the world between windows: its clock, and its schema."""

from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.analysis.table_schema import OPTIONS, PRIMARY_KEY, in_words, may_remake
from coordinator.evidence.conditions import RecordedSchema, SchemaChange
from coordinator.evidence.world_state import WorldState
from coordinator.run.world.keeper import WorldKeeper
from coordinator.run.world.schema import cures_for
from tests.coordinator.run.windows import PLAN

LEASE_TTL_S = 10
COMPRESSED = "ROW_FORMAT=COMPRESSED"
RANGES = "PARTITION BY RANGE (b_id) (PARTITION p VALUES LESS THAN MAXVALUE{})"


def keeper_in(root, prepared=(), after_load=()):
    load = SimpleNamespace(schema=RecordedSchema(after_load=list(prepared)))
    scenario = SimpleNamespace(
        fleet=SimpleNamespace(lease_ttl=LEASE_TTL_S), schema=SimpleNamespace(after_load=after_load)
    )
    attempt = SimpleNamespace(root=root, layout=1, load=lambda: load)
    return WorldKeeper(SimpleNamespace(attempt=attempt, scenario=scenario), None, "0001", id)


def test_the_stored_run_time_stays_just_ahead_of_what_a_worker_could_write(tmp_path):
    keeper, plan = keeper_in(tmp_path), evolve(PLAN, duration_s=7 * 86400)
    keeper.window_opens(plan)
    for second in range(0, 40, 2):
        window = SimpleNamespace(plan=plan, elapsed_s=lambda s=second: s, closed_out=False)
        assert LEASE_TTL_S < WorldState.read(tmp_path).latest_ms / 1000 - second < 30
        keeper.window_goes_on(window)
    for window.closed_out, latest_s in ((False, 38 + LEASE_TTL_S), (True, 38)):
        keeper.window_ended(window)
        assert WorldState.read(tmp_path).latest_ms == 1000 * latest_s


def test_every_statement_of_a_side_runs_even_if_the_scenario_has_it_too(tmp_path):
    schema = keeper_in(tmp_path, prepared=["DO 1"], after_load=["DO 1", "DO 2"]).schema
    assert schema.further_statements([]) == ["DO 2"]
    assert schema.further_statements(["DO 1", "DO 2"]) == ["DO 2", "DO 1", "DO 2"]


@pytest.mark.parametrize(
    ("before", "after", "alterations", "remade"),
    [
        (None, COMPRESSED, ["ADD INDEX i (b_name)"], False),
        (None, COMPRESSED, ["ROW_FORMAT=COMPACT"], False),
        (None, COMPRESSED, ["row_format = compressed"], True),
        (None, f"{COMPRESSED} KEY_BLOCK_SIZE=4", [COMPRESSED], False),
        (None, f"{COMPRESSED} KEY_BLOCK_SIZE=4", [COMPRESSED, "KEY_BLOCK_SIZE 4"], True),
        (COMPRESSED, f"{COMPRESSED} KEY_BLOCK_SIZE=4", ["KEY_BLOCK_SIZE=4"], True),
        (COMPRESSED, None, ["FORCE"], False),
        (COMPRESSED, None, ["ROW_FORMAT=DEFAULT"], True),
        (None, "ENGINE=Aria PAGE_CHECKSUM=1", ["ENGINE=aria"], True),
        (None, "DEFAULT CHARSET=ascii COLLATE=ascii_general_ci", ["CHARACTER SET ascii"], True),
        (None, RANGES.format(" ENGINE = InnoDB"), [RANGES.format("")], True),
        (None, RANGES.format(" ENGINE = InnoDB"), ["PARTITION BY HASH (b_id)"], False),
        (RANGES.format(""), None, ["REMOVE PARTITIONING"], True),
    ],
)
def test_a_statement_remakes_an_option_only_with_its_words(before, after, alterations, remade):
    change = SchemaChange("broker", OPTIONS, after)
    schema = {("broker", OPTIONS): before} if before else {}
    assert may_remake([f"ALTER TABLE broker {x}" for x in alterations], change, schema) is remade
    assert not may_remake([f"ALTER TABLE sector {x}" for x in alterations], change, schema)


@pytest.mark.parametrize(
    ("part", "alteration"),
    [
        (PRIMARY_KEY, "DROP PRIMARY KEY, ADD PRIMARY KEY (b_name)"),
        ("index i", "ADD KEY i (b_name)"),
    ],
)
def test_naming_the_table_remakes_no_key(part, alteration):
    change = SchemaChange("broker", part, "(b_name)")
    assert may_remake([f"ALTER TABLE broker {alteration}"], change, {})
    assert not may_remake(["ALTER TABLE broker ADD KEY other (b_name)"], change, {})


def test_options_that_a_table_lacks_are_named():
    said = in_words([SchemaChange("broker", OPTIONS, None)], {("broker", OPTIONS): COMPRESSED})
    assert said == [f"Table broker lacks the options {COMPRESSED}."]


@pytest.mark.parametrize(
    ("part", "cure"),
    [
        ("publication feed", "FOR ALL TABLES, or make it between init and prepare"),
        ("policy mine", "change it back"),
        ("rule mine", "Change the rule back"),
    ],
)
def test_after_load_is_no_cure_for_what_it_may_not_make(part, cure):
    change, index = SchemaChange("sector", part, "x"), SchemaChange("trade", "index i", None)
    (said,) = cures_for([change, evolve(change, table="broker")])
    assert (cure in said, "after_load" in said) == (True, False)
    usual, own = cures_for([change, index])
    assert ("schema.after_load" in usual, own) == (True, said)
