"""The settings that say where the server listens, and how the world reaches it."""

import re
import socket
from ipaddress import ip_address, ip_network
from typing import Annotated

from pydantic import Field, HttpUrl, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode

from common.errors import MienError

DYNAMIC_PORTS = range(49152, 65536)
MAX_MESSAGE_BYTES = 4096  # that a WebSocket may send: subscribers send only their token
MAX_MEDIA_MESSAGE_BYTES = 2 * 2**20  # on the media socket, once its call is admitted

# RFC 7065, without what aiortc or a browser would refuse.
_TURN_URL = r"turn(s)?:[\w.-]+(?::(\d{1,5}))?(?:\?transport=(?:tcp|(?(1)tcp|udp)))?"

Words = Annotated[tuple[str, ...], NoDecode]


class NetworkSettings(BaseSettings):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    allowed_origins: Annotated[frozenset[str], NoDecode] = frozenset()
    public_url: str | None = None
    trusted_proxies: Words = ("127.0.0.1", "::1")
    public_addresses: Words = ()
    media_ports: Annotated[range, NoDecode] = DYNAMIC_PORTS
    turn_urls: Words = ()
    turn_secret: SecretStr | None = Field(None, min_length=16)

    @field_validator(
        "allowed_origins", "trusted_proxies", "public_addresses", "turn_urls", mode="before"
    )
    @classmethod
    def _split(cls, words: object) -> object:
        return words.replace(",", " ").split() if isinstance(words, str) else words

    @field_validator("allowed_origins")
    @classmethod
    def _origins(cls, origins: frozenset[str]) -> frozenset[str]:
        return frozenset(map(_origin, origins))

    @field_validator("public_url")
    @classmethod
    def _public_origin(cls, url: str | None) -> str | None:
        return url and _origin(url)

    @field_validator("trusted_proxies")
    @classmethod
    def _networks(cls, networks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(ip_network(network)) for network in networks)

    @field_validator("public_addresses")
    @classmethod
    def _addresses(cls, words: tuple[str, ...]) -> tuple[str, ...]:
        addresses = dict.fromkeys(map(ip_address, words))
        if any(address.is_unspecified or address.is_multicast for address in addresses):
            raise ValueError("each must be an address that callers can send to")
        return tuple(map(str, addresses))

    @field_validator("media_ports", mode="before")
    @classmethod
    def _port_range(cls, ports: object) -> object:
        if not isinstance(ports, str):
            return ports
        found = re.fullmatch(r"(\d{4,5})-(\d{4,5})", ports.strip())
        if not found or not 1024 <= int(found[1]) <= int(found[2]) <= 65535:
            raise ValueError("it must be a range from 1024 to 65535, such as 50000-50099")
        return range(int(found[1]), int(found[2]) + 1)

    @field_validator("turn_urls")
    @classmethod
    def _turn_urls(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        for url in urls:
            found = re.fullmatch(_TURN_URL, url, re.ASCII)
            if not found or not 0 < int(found[2] or 1) <= 65535:
                raise ValueError(
                    "each must be like turn:HOST:3478, turn:HOST:3478?transport=tcp or "
                    "turns:HOST:5349"
                )
        return urls

    @field_validator("turn_secret")
    @classmethod
    def _given_with_urls(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if info.data.get("turn_urls") and not secret:
            raise ValueError("MIEN_TURN_URLS needs it: the TURN server's static-auth-secret")
        return secret

    def local_url(self, port: int | None = None) -> str:
        """Browsers open the camera over plain HTTP only on a loopback address."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{with_port(host, port or self.port)}"


def listen_on(host: str, port: int) -> socket.socket:
    """Takes a TCP port, or says why it cannot."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise MienError(
            "cannot_listen",
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another with --host or --port.",
        ) from error


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _origin(text: str) -> str:
    """As browsers write it, since origins are compared as text."""
    url = HttpUrl(text)
    if url.path != "/" or url.query or url.fragment or url.username or "*" in str(url):
        raise ValueError(f"{url} must be a scheme, a host and at most a port")
    return str(url).removesuffix("/")
