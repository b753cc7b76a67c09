"""How long throughput took to come back after an outage."""

from collections.abc import Sequence
from statistics import fmean

from attrs import evolve

from coordinator.evidence.intervals import Second
from coordinator.evidence.window import Outage

BACK_AT = 0.9  # Of what it was before.
SECONDS_BEFORE = 10


def with_throughput_back(outage: Outage, seconds: Sequence[Second]) -> Outage:
    """`seconds` are the whole seconds of pressure, the warm-up's too."""
    began_s = outage.second
    if began_s is None or outage.first_commit_seconds is None:
        return outage
    before = [each.transactions for each in seconds if each.second + 1 <= began_s]
    if not (usual := fmean(before[-SECONDS_BEFORE:]) if before else 0):
        return outage
    for each in seconds:
        since_s = each.second - began_s
        if (
            since_s + 1 > outage.first_commit_seconds
            and since_s > 0
            and each.transactions >= BACK_AT * usual
        ):
            back_s = round(max(since_s, outage.first_commit_seconds), 1)
            return evolve(outage, throughput_back_seconds=back_s)
    return outage
