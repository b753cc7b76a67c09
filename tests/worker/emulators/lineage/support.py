from shared.scenario.model import HotspotSettings, PressureSettings
from shared.workload.profiles import plan_profile
from shared.world.scale import plan_world

TRIAL = plan_world(10 * 2**20, 1)
LARGE = plan_world(50 * 2**30, 1)
HUGE = plan_world(100 * 2**40, 1)


def plan_for(name, world, seed=None, **hotspot):
    hotspot = HotspotSettings(**hotspot)
    pressure = PressureSettings(workload_profile=name, hotspot=hotspot, lineage_seed=seed)
    return plan_profile(pressure, world)


def consume(lineage, tokens, elapsed_s=0.0):
    return [lineage.request(token, elapsed_s) for token in tokens]


def of(family, dealt):
    return [request for own, request in dealt if own == family]
