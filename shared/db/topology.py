"""A target's addresses, each with its role and its server. Every choice of one is made here."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from attrs import evolve, frozen

from shared.base.dialect import ServerKind
from shared.db.endpoint import Endpoint


class Role(StrEnum):
    PRIMARY = "primary"  # It accepts writes.


@frozen
class Address:
    endpoint: Endpoint
    role: Role = Role.PRIMARY
    server: str = ""  # The same for addresses that lead to one server, or to one TiDB cluster.


@frozen
class Topology:
    kind: ServerKind
    addresses: tuple[Address, ...]

    @classmethod
    def of_one_server(cls, kind: ServerKind, endpoints: Iterable[Endpoint]) -> Self:
        return cls(kind, tuple(map(Address, endpoints)))

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return tuple(address.endpoint for address in self.addresses)

    @property
    def writers(self) -> tuple[Endpoint, ...]:
        return tuple(each.endpoint for each in self.addresses if each.role is Role.PRIMARY)

    @property
    def one_for_each_server(self) -> tuple[Endpoint, ...]:
        return tuple({each.server: each.endpoint for each in reversed(self.addresses)}.values())

    def through(self, endpoints: Iterable[Endpoint]) -> Self:
        """The same addresses, reached in another way: with other TLS settings, say."""
        pairs = zip(self.addresses, endpoints, strict=True)
        return evolve(self, addresses=tuple(evolve(each, endpoint=new) for each, new in pairs))
