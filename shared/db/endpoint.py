"""Where a SQL front end is, and how to log in to it."""

from typing import Literal

from attrs import field, frozen


@frozen
class Endpoint:
    user: str
    database: str
    host: str = "127.0.0.1"
    port: int = 3306
    password: str = field(default="", repr=False)
    unix_socket: str | None = None
    tls: Literal["off", "required", "verify"] = "off"
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    protocol: str = "mysql"

    @property
    def address(self) -> str:
        """Safe to show: it holds no credentials."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return self.unix_socket or f"{host}:{self.port}"
