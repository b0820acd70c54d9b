"""A caller and an agent, with real peer connections."""

import asyncio
import math
from contextlib import asynccontextmanager
from itertools import takewhile

from aiortc import RTCRtpSender, RTCSessionDescription

from server.webrtc.link import new_connection
from server.webrtc.playback import Playback
from streaming.file_source import MediaFile
from tests.support import bearer


def post_offer(
    server, session, offer, content_type="application/sdp", route="whip", role="caller", **headers
):
    headers |= {**bearer(session[f"{role}_token"]), "Content-Type": content_type}
    return server.http.post(f"/v1/sessions/{session['id']}/{route}", content=offer, headers=headers)


def make_offer(*kinds, direction="sendonly"):
    async def make():
        connection = new_connection()
        for kind in kinds:
            connection.addTransceiver(kind, direction)
        await connection.setLocalDescription(await connection.createOffer())
        await connection.close()
        return connection.localDescription.sdp

    return asyncio.run(make())


async def get_answer(server, session, offer, **options):
    """Waits for room, as the pages do."""
    for _ in range(60):
        answer = await asyncio.to_thread(post_offer, server, session, offer, **options)
        if "server_full" not in answer.text:
            break
        await asyncio.sleep(1)
    assert answer.status_code == 201, answer.text
    return answer


async def negotiate(server, session, connection, **options):
    await connection.setLocalDescription(await connection.createOffer())
    answer = await get_answer(server, session, connection.localDescription.sdp, **options)
    await connection.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
    return answer


@asynccontextmanager
async def connected(server, session, video, codec="video/VP8", seconds=math.inf):
    connection = new_connection()
    playback = Playback(takewhile(lambda x: x.time < seconds, MediaFile(video)), connection)
    known = RTCRtpSender.getCapabilities("video").codecs
    connection.getTransceivers()[1].setCodecPreferences([x for x in known if x.mimeType == codec])
    answer = await negotiate(server, session, connection)
    await playback.until_connected()
    yield playback
    hang_up = await asyncio.to_thread(
        server.http.delete, answer.headers["Location"], headers=bearer(session["caller_token"])
    )
    assert hang_up.status_code == 200
    await connection.close()


async def vanish(connection):
    """As a closed tab does: no goodbye gets out."""
    for transceiver in connection.getTransceivers():
        transceiver.sender.transport.transport._send = lambda data: asyncio.sleep(0)
    await connection.close()


def play(server, session, video, seconds=math.inf):
    async def run():
        async with connected(server, session, video, seconds=seconds) as playback:
            await playback.play()

    asyncio.run(run())


def complete(server, session):
    return server.http.post(f"/v1/sessions/{session['id']}/complete").json()
