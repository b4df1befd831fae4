"""Service addresses of the form `grpc://[TOKEN@]HOST:PORT[/AGENT]`. Does not import gRPC."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import quote

from rts_arena.common.errors import UserError

SCHEME = "grpc://"
LOOPBACK_HOST = "127.0.0.1"

_ADDRESS_PATTERN = re.compile(
    r"(?:grpc://)?(?:([\w-]+)@)?([\w.-]+|\[[0-9a-f:.]+\]):(\d{1,5})(?:/([^/]*))?", re.IGNORECASE
)


class Address(NamedTuple):
    host: str
    port: int
    token: str = ""
    agent: str = ""
    """Selects one agent of a service that has several."""
    socket_path: str = ""
    """A Unix socket that replaces `host` and `port`. `parse` never sets it."""

    @classmethod
    def parse(cls, text: str, expected_format: str = f"{SCHEME}host:port") -> Address:
        """Parse `text`, whose scheme is optional. `expected_format` is for the error message."""
        match = _ADDRESS_PATTERN.fullmatch(text.strip())
        if not match or not 0 < int(match[3]) < 2**16:
            redacted = redact_token(text)
            raise UserError(
                f"{redacted!r} is not an address; expected {expected_format}",
                value=redacted,
                source_name=redacted,
            )
        token, host, port, agent = match.groups("")
        return cls(host.strip("[]"), int(port), token, agent)

    @classmethod
    def from_socket_path(cls, socket_path: str) -> Address:
        return cls(LOOPBACK_HOST, 0, socket_path=socket_path)

    @property
    def target(self) -> str:
        """The gRPC target: `host:port`, or `unix:path`."""
        if self.socket_path:
            return f"unix:{quote(self.socket_path)}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """The inverse of `parse`. It contains the token."""
        credentials = f"{self.token}@" if self.token else ""
        path = f"/{self.agent}" if self.agent else ""
        return f"{SCHEME}{credentials}{self.target}{path}"


def redact_token(name: str) -> str:
    """Remove any token from an address or an agent name, for display or storage."""
    return re.sub(r"(^|://)rts-\w+-\w+@", r"\1", re.sub(r"://[^/]*@", "://", name))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
