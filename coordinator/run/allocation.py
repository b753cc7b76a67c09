"""How a window's sessions, rate and shards are shared among the workers."""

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
        reading = part if plan.sessions.topology.replicas else 0
        return Share(part, market, rate and rate * part / concurrency, place, workers, reading)

    return [share(place) for place in range(workers)]


def sessions_of(share: Share) -> int:
    customers = share.customer_sessions + share.replica_sessions
    return customers + share.market_sessions + MAINTENANCE_SESSIONS
