"""Where the load of the servers' machines is read."""

from abc import ABC, abstractmethod
from typing import ClassVar

from attrs import frozen

from coordinator.evidence.hosts import HostLoad, SourceName


@frozen
class Machine:
    address: str
    host: str  # As a URL or a cluster's list of nodes would name it.
    hostname: str | None = None  # As it names itself.
    cores: float | None = None
    memory_bytes: int | None = None
    cpu_model: str | None = None


class NoReading(Exception):
    """Its text says why, and holds no secret."""

    def __init__(self, reason: str, grant: str | None = None, *, is_final: bool = False) -> None:
        super().__init__(reason)
        self.grant, self.is_final = grant, is_final


class HostSource(ABC):
    """It has a thread to itself, so it may be slow."""

    name: ClassVar[SourceName]
    every_s: ClassVar[int] = 1
    # A reading is a sample that stands for the time until the next, not a rise since the last.
    is_sampled: ClassVar[bool] = False
    what: str  # As `unreadable[]` names it.

    @abstractmethod
    def read(self) -> dict[Machine, HostLoad]:
        """Raises NoReading."""

    def close(self) -> None:
        return
