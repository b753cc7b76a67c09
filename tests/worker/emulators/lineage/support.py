from shared.workload.deck import STANDARD_MIX
from tests.shared.workload.support import plan_for
from worker.emulators.lineage import Lineage


def lineage_for(name, world, mix=STANDARD_MIX, **settings):
    return Lineage(world, plan_for(name, world, **settings), mix)


def consume(lineage, tokens, elapsed_s=0.0):
    return [lineage.request(token, elapsed_s) for token in tokens]


def of(kind, drawn):
    return [request for own, request in drawn if own == kind]
