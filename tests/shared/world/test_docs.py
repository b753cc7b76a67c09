import re

import pytest

from shared.world.sizing import plan_world
from tests.support.servers import ROOT

UNITS = {"M": 2**20, "G": 2**30, "T": 2**40, "": 1, "million": 10**6, "billion": 10**9}


def rounded(cell):
    digits, _, unit = cell.strip().replace(",", "").partition(" ")
    last_place = 10.0 ** -len(digits.partition(".")[2])
    return pytest.approx(float(digits) * UNITS[unit], abs=last_place / 2 * UNITS[unit])


def test_the_manuals_worlds_are_the_planned_ones():
    manual = (ROOT / "docs" / "changing-the-workload.md").read_text()
    rows = re.findall(r"^\| `(\d+)([MGT])` \|(.*)\|$", manual, re.MULTILINE)
    assert rows
    for count, unit, cells in rows:
        world = plan_world(int(count) * UNITS[unit], seed=1)
        planned = [world.customers, world.trade_days, world.loaded_trades]
        assert planned == list(map(rounded, cells.split("|")))
