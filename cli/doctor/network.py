"""Whether a call can connect. These contact only what the settings name."""

import asyncio
import socket
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import httpx
from websockets import WebSocketException
from websockets.asyncio.client import connect

from cli.caller import direct_client, root_cause
from cli.doctor import turn_probe
from common.errors import MienError
from server.network_settings import is_loopback
from server.settings import Settings
from server.sources.webrtc.ice import MediaPorts

PORTS_A_CALL = 4  # the caller and one agent, each sending and receiving
PATIENCE_SECONDS = 5

_PRIVATE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16 127.0.0.0/8 "
_PRIVATE += "::1 fc00::/7 fe80::/10"


def examinations(settings: Settings) -> dict[str, Callable[[], str]]:
    def relay(url: str) -> str:
        return asyncio.run(turn_probe.probe(settings, url))

    relays = {f"TURN {n}": partial(relay, url) for n, url in enumerate(settings.turn_urls, 1)}
    return {
        "Public URL": lambda: _public_url(settings),
        "Media": lambda: _media(settings),
        **(relays or {"TURN": lambda: "none, so a caller whose network blocks UDP cannot call"}),
    }


def _public_url(settings: Settings) -> str:
    url = settings.public_url or f"http://{settings.host}:{settings.port}"
    host = urlsplit(url).hostname if settings.public_url else settings.host
    if url.startswith("http:") and not is_loopback(host):
        raise MienError(
            "plain_http",
            f"On {url} browsers keep the camera shut, and tokens travel in the clear. Put a TLS "
            "proxy in front, and set MIEN_PUBLIC_URL to its https URL.",
        )
    if not settings.public_url:
        return "none: only this machine can call"
    asyncio.run(_visit(url))
    return f"{url} answers, and passes WebSockets"


async def _visit(url: str) -> None:
    try:
        async with direct_client(url) as http:
            (await http.get("/healthz", timeout=PATIENCE_SECONDS)).raise_for_status()
    except httpx.HTTPError as error:
        raise MienError(
            "server_unreachable",
            f"From this machine, no mien server answers at {url} ({root_cause(error)}). Check that "
            "`mien serve` and the proxy run, and the name's DNS record and certificate.",
        ) from error
    try:
        events = f"{url.replace('http', 'ws', 1)}/v1/sessions/none/events"
        await (await connect(events, proxy=None, open_timeout=PATIENCE_SECONDS)).close()
    except (WebSocketException, OSError) as error:
        raise MienError(
            "events_blocked",
            f"{url} answers, but no WebSocket opens ({root_cause(error)}). Let the proxy pass the "
            "Upgrade header.",
        ) from error


def _media(settings: Settings) -> str:
    ports = MediaPorts.of(settings)
    for opened in ports.take():
        opened.close()
    addresses = " or ".join(ports.advertised())
    if all(map(_is_private, ports.advertised())) and _serves_the_internet(settings):
        raise MienError(
            "private_address",
            f"Callers are told to send media to {addresses}, which the internet cannot reach. Set "
            "MIEN_PUBLIC_ADDRESSES to the address that leads here, and forward the UDP ports of "
            "MIEN_MEDIA_PORTS unchanged.",
        )
    if len(ports.numbers) < PORTS_A_CALL * settings.calls_at_once:
        raise MienError(
            "too_few_ports",
            f"MIEN_MEDIA_PORTS ({ports}) is too narrow. Allow {PORTS_A_CALL} ports for each call.",
        )
    return (
        f"callers must reach UDP {ports} on {addresses}; that is enough ports for "
        f"{len(ports.numbers) // PORTS_A_CALL} calls"
    )


def _serves_the_internet(settings: Settings) -> bool:
    if not settings.public_url:
        return False
    try:
        found = socket.getaddrinfo(urlsplit(settings.public_url).hostname, None)
    except OSError:
        return False  # the URL's own examination says so
    return not all(_is_private(str(place[0])) for *_, place in found)


def _is_private(address: str) -> bool:
    return any(ip_address(address) in ip_network(network) for network in _PRIVATE.split())
