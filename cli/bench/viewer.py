"""An agent who watches the newest live call."""

import asyncio

from aiortc import RTCSessionDescription
from aiortc.contrib.media import MediaBlackhole

from cli.bench.installation import Installation
from server.sources.webrtc.link import new_connection


async def watch(mien: Installation, url: str, seconds: float) -> None:
    connection, screen = new_connection(), MediaBlackhole()
    connection.on("track", screen.addTrack)
    for kind in ("video", "audio"):
        connection.addTransceiver(kind, "recvonly")
    await connection.setLocalDescription(await connection.createOffer())

    def ask() -> str:
        with mien.client(url) as http:
            session_id = http.get("/v1/sessions").json()["data"][0]["id"]
            offer, sdp = connection.localDescription.sdp, {"Content-Type": "application/sdp"}
            answer = http.post(f"/v1/sessions/{session_id}/whep", content=offer, headers=sdp)
            return answer.raise_for_status().text

    await connection.setRemoteDescription(
        RTCSessionDescription(await asyncio.to_thread(ask), "answer")
    )
    await screen.start()
    await asyncio.sleep(seconds)
    await screen.stop()
    await connection.close()
