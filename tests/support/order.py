"""The order of a parallel run: long files start early, so that short ones even out the end."""

from pathlib import Path

_TESTS = Path(__file__).parents[1]
_LONGEST_FIRST = [
    "system/test_released.py",
    "system/test_diagnosis.py",
    "system/test_every_figure.py",
    "system/test_faults.py",
    "system/test_group_replication.py",
    "system/test_balancers.py",
    "coordinator/audit",
    "system",
    "coordinator/load",
    "coordinator/monitor",
    "coordinator/report",
    "worker/sessions",
]


def rank_of(path):
    name = path.relative_to(_TESTS)
    ranks = (rank for rank, each in enumerate(_LONGEST_FIRST) if name.is_relative_to(each))
    return next(ranks, len(_LONGEST_FIRST))
