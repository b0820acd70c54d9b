"""A client of the API that makes one call, with a file as its camera."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

import httpx
from aiortc import RTCSessionDescription
from websockets import WebSocketException
from websockets.asyncio.client import connect

from detector.errors import MienError
from profiles.names import only_match
from server.views import ProfileList
from server.webrtc.peer import new_connection
from server.webrtc.playback import Playback
from streaming.file_source import MediaFile

CONNECT_SECONDS = 8
LAST_PACKETS_SECONDS = 0.2

Listener = Callable[[dict[str, Any]], None]


class Caller:
    def __init__(self, url: str, api_key: str) -> None:
        self._url = url.rstrip("/")
        self._api_key = api_key

    async def call(self, name: str, file: MediaFile, on_event: Listener) -> dict[str, Any]:
        """Gives the completed session."""
        try:
            # Media goes straight to the server, so a proxy from the environment is of no use.
            async with httpx.AsyncClient(base_url=self._url, trust_env=False) as self._http:
                return await self._call(name, file, on_event)
        except (httpx.HTTPError, httpx.InvalidURL, WebSocketException, OSError) as error:
            raise MienError(
                "server_unreachable",
                f"No mien server answers at {self._url}. Start `mien serve`, or correct --url.",
            ) from error

    async def _call(self, name: str, file: MediaFile, on_event: Listener) -> dict[str, Any]:
        people = ProfileList.model_validate((await self._request("GET", "/v1/profiles")).json())
        wanted = {"profile_id": only_match(name, people.data).id}
        session = (await self._request("POST", "/v1/sessions", json=wanted)).json()
        path = f"/v1/sessions/{session['id']}"
        events = asyncio.create_task(self._listen(path, session["viewer_token"], on_event))
        media = asyncio.create_task(self._publish(path, session["caller_token"], file))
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

    async def _publish(self, path: str, token: str, file: MediaFile) -> None:
        connection = new_connection()
        try:
            playback = Playback(file, connection)
            await connection.setLocalDescription(await connection.createOffer())
            offer = connection.localDescription.sdp
            answer = await self._request("POST", f"{path}/whip", token, content=offer)
            await connection.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
            try:
                await asyncio.wait_for(playback.until_connected(), CONNECT_SECONDS)
            except TimeoutError as error:
                raise MienError(
                    "media_blocked",
                    "The server answered, but no media gets through. Calls need UDP to the "
                    "server, which an SSH tunnel or an HTTP proxy does not carry.",
                ) from error
            await playback.play()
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
        response = await self._http.request(method, path, headers=headers, timeout=30, **body)
        if response.is_error and response.text.startswith('{"error":{"code"'):
            raise MienError(**response.json()["error"])
        return response.raise_for_status()
