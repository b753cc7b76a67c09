"""A target's addresses, each with its role and its server. Every choice of one is made here."""

from collections.abc import Container, Iterable
from enum import StrEnum
from typing import Self

from attrs import evolve, frozen

from shared.base.dialect import ServerKind
from shared.db.connections import DIALECTS
from shared.db.dialects.dialect import Dialect
from shared.db.endpoint import Endpoint


class Role(StrEnum):
    PRIMARY = "primary"  # It accepts writes.
    STANDBY = "standby"  # It gets no work until it has taken a primary's place.
    REPLICA = "replica"  # It gets the transactions that only read.


@frozen
class Address:
    endpoint: Endpoint
    role: Role = Role.PRIMARY
    server: str = ""  # The same for addresses that lead to one server, or to one TiDB cluster.
    lost: bool = False  # A replica that gets no reads, as it was gone when the window opened.


@frozen
class Topology:
    kind: ServerKind
    addresses: tuple[Address, ...]
    read_only: bool = False  # No address accepts writes, and the primaries only serve reads.

    @classmethod
    def of_one_server(cls, kind: ServerKind, endpoints: Iterable[Endpoint]) -> Self:
        return cls(kind, tuple(map(Address, endpoints)))

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.kind]

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return tuple(address.endpoint for address in self.addresses)

    @property
    def writers(self) -> tuple[Endpoint, ...]:
        return tuple(each.endpoint for each in self.addresses if each.role is Role.PRIMARY)

    @property
    def one_for_each_server(self) -> tuple[Endpoint, ...]:
        return tuple(endpoints[0] for endpoints in self.by_server().values())

    @property
    def standbys(self) -> tuple[Endpoint, ...]:
        return tuple(each.endpoint for each in self.addresses if each.role is Role.STANDBY)

    @property
    def primaries(self) -> Self:
        return evolve(self, addresses=tuple(x for x in self.addresses if x.role is Role.PRIMARY))

    @property
    def replicas(self) -> tuple[Endpoint, ...]:
        return tuple(each.endpoint for each in self.addresses if each.role is Role.REPLICA)

    @property
    def lagging(self) -> tuple[Endpoint, ...]:
        """The replicas that are not just another way to a primary's own server."""
        own = self.primaries.by_server()
        others = (x for x in self.addresses if x.role is Role.REPLICA and x.server not in own)
        return tuple(each.endpoint for each in others)

    @property
    def without_replicas(self) -> Self:
        kept = (each for each in self.addresses if each.role is not Role.REPLICA)
        return evolve(self, addresses=tuple(kept))

    @property
    def of_replicas(self) -> Self:
        """For the sessions that only read, to which the replicas are all that there is."""
        serving = (x for x in self.addresses if x.role is Role.REPLICA and not x.lost)
        own = (evolve(x, role=Role.PRIMARY) for x in serving)
        return evolve(self, addresses=tuple(own), read_only=True)

    def with_replicas(self, others: "Topology") -> Self:
        replicas = (evolve(each, role=Role.REPLICA) for each in others.addresses)
        return evolve(self, addresses=(*self.addresses, *replicas))

    def with_lost(self, replicas: Container[str]) -> Self:
        def is_lost(address: Address) -> bool:
            return address.role is Role.REPLICA and address.endpoint.address in replicas

        return evolve(self, addresses=tuple(evolve(x, lost=is_lost(x)) for x in self.addresses))

    def by_server(self) -> dict[str, list[Endpoint]]:
        """Only addresses of one server can speak for each other."""
        servers: dict[str, list[Endpoint]] = {}
        for each in self.addresses:
            servers.setdefault(each.server, []).append(each.endpoint)
        return servers

    def with_writers(self, writers: Container[str]) -> Self:
        """Those addresses become the primaries, and all others but the replicas standbys."""

        def role(address: Address) -> Role:
            if address.role is Role.REPLICA:
                return Role.REPLICA
            return Role.PRIMARY if address.endpoint.address in writers else Role.STANDBY

        return evolve(self, addresses=tuple(evolve(x, role=role(x)) for x in self.addresses))

    def through(self, endpoints: Iterable[Endpoint]) -> Self:
        """The same addresses, reached in another way: with other TLS settings, say."""
        pairs = zip(self.addresses, endpoints, strict=True)
        return evolve(self, addresses=tuple(evolve(each, endpoint=new) for each, new in pairs))
