from attrs import evolve

from shared.workload.profiles import Hotspot, plan_profile
from shared.world.sizing import plan_world

TRIAL = plan_world(10 * 2**20, 1)
LARGE = plan_world(50 * 2**30, 1)
HUGE = plan_world(100 * 2**40, 1)
HOTSPOT = Hotspot(size=10, share=0.8, theta=0.99, burst_every=30.0, burst_for=5.0)


def plan_for(name, world, seed=None, **hotspot):
    seed = world.seed if seed is None else seed
    return plan_profile(name, evolve(HOTSPOT, **hotspot), seed, world)
