"""Short-lived TURN credentials, by coturn's shared secret, in the Link headers of RFC 9725."""

import base64
import hmac
import re
import time

from aiortc import RTCIceServer

from server.network_settings import NetworkSettings

# coturn looks at the time only when a relay is set up, so a call may last longer.
LIFETIME_SECONDS = 300


def relays(
    settings: NetworkSettings, user: str, seconds: int = LIFETIME_SECONDS
) -> list[RTCIceServer]:
    if not settings.turn_secret:
        return []
    username = f"{int(time.time()) + seconds}:{user}"
    secret = settings.turn_secret.get_secret_value().encode()
    password = base64.b64encode(hmac.digest(secret, username.encode(), "sha1")).decode()
    return [RTCIceServer(url, username, password) for url in settings.turn_urls]


def link_header(settings: NetworkSettings, session_id: str) -> dict[str, str]:
    """Empty where there is no TURN server. coturn counts its quota by the session's id."""
    links = ", ".join(
        f'<{x.urls}>; rel="ice-server"; username="{x.username}"; credential="{x.credential}"'
        for x in relays(settings, session_id)
    )
    return {"Link": links} if links else {}


def best_of(header: str) -> list[RTCIceServer]:
    """aiortc uses one relay only, so take the one most likely to pass where UDP does not."""
    # httpx keeps one link of each `rel`, and drops a value with a "=" in it.
    links = re.findall(
        r'<(turn[^>]+)>; rel="ice-server"; username="(.*?)"; credential="(.*?)"', header
    )
    links.sort(key=lambda link: (not link[0].startswith("turns:"), not link[0].endswith("=tcp")))
    return [RTCIceServer(*link) for link in links[:1]]
