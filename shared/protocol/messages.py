"""The messages of the fleet. A worker asks and the coordinator answers, never the other way.

Each side repeats what the other has not acknowledged, so a message may be lost or doubled.
"""

from attrs import Factory, frozen

from shared.protocol.leases import Lease
from shared.protocol.window import WindowControl, WindowStatus


@frozen
class Hello:
    key: str  # Random, and new each time that the worker joins. It also tags its sessions.
    host: str
    pid: int
    build: str
    replaces: str | None = None  # The key under which its lease lapsed.
    cores: int | None = None
    former_process: tuple[int, int] | None = None  # Its pid, and the status with which it ended.


@frozen
class Welcome:
    worker: str
    stage: str
    ttl_s: float


@frozen
class Rejected:
    reason: str


@frozen
class Renew:
    key: str
    stalled_s: float  # Since its work last moved.
    cpu_s: float
    memory_bytes: int


@frozen
class Renewed:
    coordinator_s: float


@frozen
class Finished:
    epoch: int
    used: int  # How much of the range was done.
    result: object = None
    problem: str | None = None


@frozen
class Sync:
    key: str
    finished: list[Finished] = Factory(list)
    progress: dict[int, int] = Factory(dict)  # Bytes, by the epoch of a task under way.
    window: WindowStatus | None = None
    leaving: bool = False
    crash: str | None = None  # The fault in its own code of which it is about to die.


@frozen
class Directive:
    sync_every_s: float
    leases: list[Lease] = Factory(list)
    tasks: dict[int, object] = Factory(dict)  # By epoch, for leases that are not yet under way.
    window: WindowControl | None = None


@frozen
class Dismissed:
    """The key means nothing here: the worker was fenced, has left, or its stage is over."""


@frozen
class Watch:
    """A monitor's request."""


@frozen
class View:
    snapshot: object  # The coordinator's FleetSnapshot.


@frozen
class Steer:
    command: str


@frozen
class Steered:
    text: str
    takes_effect_in_s: float


Request = Hello | Renew | Sync
Reply = Welcome | Rejected | Renewed | Directive | Dismissed
