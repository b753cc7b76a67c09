"""How a window's sessions, rate and shards are shared among the workers."""

import math
from collections import Counter
from collections.abc import Container, Sequence

from coordinator.targets.resource_estimate import SessionRoom
from shared.protocol.window import MAINTENANCE_SESSIONS, Share, WindowPlan, market_sessions

SHARDS_FOR_A_WORKER = 4  # Enough that those who join later can be given some.
FEWEST_SHARDS = 8


def shard_count(workers: int) -> int:
    return max(FEWEST_SHARDS, SHARDS_FOR_A_WORKER * workers)


def part_of(total: int, place: int, workers: int) -> int:
    return total // workers + (place < total % workers)


def allocate(plan: WindowPlan, concurrency: int, rate: float | None, workers: int) -> list[Share]:
    def share(place: int) -> Share:
        part = part_of(concurrency, place, workers)
        market = market_sessions(part, plan.mix, plan.think_time_s)
        reading = part if plan.sessions.topology.of_replicas.endpoints else 0
        return Share(part, market, rate and rate * part / concurrency, place, workers, reading)

    return [share(place) for place in range(workers)]


def shard_quotas(shards: int, workers: Sequence[str], distant: Container[str]) -> Counter[str]:
    near = [worker for worker in workers if worker not in distant] or workers
    return Counter({x: part_of(shards, place, len(near)) for place, x in enumerate(near)})


def sessions_of(share: Share) -> int:
    customers = share.customer_sessions + share.replica_sessions
    return customers + share.market_sessions + MAINTENANCE_SESSIONS


def room_left(room: SessionRoom, shares: Sequence[Share]) -> SessionRoom:
    """Negative where those shares do not fit."""
    reading = sum(share.replica_sessions for share in shares)
    own = sum(map(sessions_of, shares)) - reading + math.ceil(reading * room.reads_at_primary)
    return SessionRoom(room.at_primary - own, room.at_replicas - reading, room.reads_at_primary)
