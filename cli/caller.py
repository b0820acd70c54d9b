"""A client of the API that makes one call, with a file as its camera."""

import asyncio
import json
import ssl
from collections.abc import Callable
from typing import Any, Protocol

import httpx
from aiortc import RTCPeerConnection, RTCSessionDescription
from websockets import WebSocketException
from websockets.asyncio.client import connect

from common.errors import MienError
from profiles.names import only_match
from server.people.views import ProfileView
from server.sessions.views import Listing
from server.sources.webrtc import ice
from server.sources.webrtc.connection import new_connection

CONNECT_SECONDS = 8
REQUEST_SECONDS = 150  # ending a call waits until all of it is scored
LAST_PACKETS_SECONDS = 0.2

Listener = Callable[[dict[str, Any]], None]


class Camera(Protocol):
    async def until_connected(self) -> None: ...

    async def play(self) -> None: ...


PlugIn = Callable[[RTCPeerConnection], Camera]  # adds a camera's tracks to a connection


def direct_client(url: str) -> httpx.AsyncClient:
    """Media passes no HTTP proxy, so this takes none. It trusts what the system trusts."""
    return httpx.AsyncClient(base_url=url, trust_env=False, verify=ssl.create_default_context())


def root_cause(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return str(error) or "no answer in time"


class Caller:
    def __init__(self, url: str, api_key: str, is_meeting: bool = False) -> None:
        self._url = url.rstrip("/")
        self._api_key = api_key
        self._is_meeting = is_meeting

    async def call(self, name: str | None, plug_in: PlugIn, *viewers: Listener) -> dict[str, Any]:
        """Gives the completed session: a first contact if there is no name.

        Each viewer gets its events by a socket of its own.
        """
        try:
            async with direct_client(self._url) as self._http:
                return await self._call(name, plug_in, *viewers)
        except (httpx.HTTPError, httpx.InvalidURL, WebSocketException, OSError) as error:
            raise MienError(
                "server_unreachable",
                f"No mien server answers at {self._url} ({root_cause(error)}). Start `mien serve`, "
                "or correct --url.",
            ) from error

    async def _call(self, name: str | None, plug_in: PlugIn, *viewers: Listener) -> dict[str, Any]:
        wanted: dict[str, Any] = {"liveness": "attested"}  # a file cannot answer digits
        if self._is_meeting:
            wanted["meeting"] = True
        if name is None:
            wanted["consent_attested"] = True
        else:
            found = await self._request("GET", "/v1/profiles", params={"name": name, "limit": 200})
            people = Listing[ProfileView].model_validate(found.json())
            wanted["profile_id"] = only_match(name, people.data).id
        session = (await self._request("POST", "/v1/sessions", json=wanted)).json()
        path = f"/v1/sessions/{session['id']}"
        events = asyncio.gather(*(self._listen(path, session["viewer_token"], x) for x in viewers))
        media: asyncio.Future[Any] = asyncio.create_task(
            self._publish(path, session["caller_token"], plug_in)
        )
        try:
            # The events end first if the server goes away, or an agent completes the session.
            await next(asyncio.as_completed([events, media]))
            completed: dict[str, Any] = (await self._request("POST", f"{path}/complete")).json()
            await events
            return completed
        finally:
            for task in (events, media):
                task.cancel()
            await asyncio.gather(events, media, return_exceptions=True)

    async def _publish(self, path: str, token: str, plug_in: PlugIn) -> None:
        # aiortc takes its TURN server before it makes an offer, so the answer's would come late.
        offered = await self._request("OPTIONS", f"{path}/whip", token)
        relays = ice.best_turn_server(offered.headers.get("Link", ""))
        connection = new_connection(relays)
        try:
            camera = plug_in(connection)
            await connection.setLocalDescription(await connection.createOffer())
            offer = connection.localDescription.sdp
            answer = await self._request("POST", f"{path}/whip", token, content=offer)
            await connection.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
            try:
                await asyncio.wait_for(camera.until_connected(), CONNECT_SECONDS)
            except TimeoutError as error:
                need = (
                    f"UDP to the server, or the relay {relays[0].urls}"
                    if relays
                    else "UDP to the server, which an SSH tunnel or an HTTP proxy does not carry"
                )
                raise MienError(
                    "media_blocked",
                    f"The server answered, but no media gets through. Calls need {need}. Run "
                    "`mien doctor` on the server.",
                ) from error
            await camera.play()
            await asyncio.sleep(LAST_PACKETS_SECONDS)
        finally:
            await connection.close()

    async def _listen(self, path: str, token: str, on_event: Listener) -> None:
        url = f"{self._url.replace('http', 'ws', 1)}{path}/events"
        async with connect(url, proxy=None) as socket:
            await socket.send(json.dumps({"token": token}))
            async for message in socket:
                event = json.loads(message)
                if "error" in event:
                    raise MienError(**event["error"])
                on_event(event)

    async def _request(
        self, method: str, path: str, token: str | None = None, **body: Any
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token or self._api_key}"}
        if "content" in body:
            headers["Content-Type"] = "application/sdp"
        while True:
            response = await self._http.request(
                method, path, headers=headers, timeout=REQUEST_SECONDS, **body
            )
            if not (response.is_error and response.text.startswith('{"error":{"code"')):
                return response.raise_for_status()
            error = MienError(**response.json()["error"])
            if error.code != "profile_refitting":  # which ends by itself, or in another error
                raise error
            await asyncio.sleep(float(response.headers["Retry-After"]))
