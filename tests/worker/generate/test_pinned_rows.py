"""No release may change a row."""

import pytest

from shared.world.sizing import plan_world
from tests.support.worlds import PINNED, generated


@pytest.mark.parametrize(("mebibytes", "seed", "layout"), [(10, 1, 1), (16, 7, 2)])
def test_a_seed_gives_the_rows_that_the_first_release_gave(mebibytes, seed, layout):
    _, tables = generated(plan_world(mebibytes * 2**20, seed), layout)
    found = {name: table.digest.hex for name, table in tables.items()}
    assert found == PINNED[f"{mebibytes}M seed {seed}"]
    assert len(found) == 33
