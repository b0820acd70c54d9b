"""Servers that share nothing but a database and a secret, and the peers that meet them."""

import asyncio
import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from server.webrtc.link import new_connection
from server.webrtc.playback import Playback
from streaming.file_source import MediaFile
from tests.server.calling import negotiate
from tests.support import PATIENCE_SECONDS, Mien


@contextmanager
def replica(folder, shared, **variables):
    """`shared` has the settings. Tests repeat footage, which the replay check would notice."""
    variables |= {f"MIEN_{name.upper()}": value for name, value in shared.items()}
    home = Path(tempfile.mkdtemp(dir=folder))
    with Mien(home, MIEN_CHECKS_OFF="replay", **variables).serve() as running:
        yield running


class Line:
    """A caller's connection, which plays a video until it is closed."""

    @classmethod
    async def to(cls, server, session, video):
        line = cls()
        line.connection = new_connection()
        playback = Playback(MediaFile(video), line.connection)
        line.location = (await negotiate(server, session, line.connection)).headers["Location"]
        await playback.until_connected()
        line.playing = asyncio.create_task(playback.play())
        return line

    async def close(self):
        self.playing.cancel()
        await self.connection.close()


async def join(server, session, route, role, *sources):
    """A connection beside the call, and where to end it."""
    connection = new_connection()
    for source in sources:
        connection.addTransceiver(source, "recvonly" if route.endswith("whep") else "sendonly")
    answer = await negotiate(server, session, connection, route=route, role=role)
    return connection, answer.headers["Location"]


async def frames(connection, track=0):
    async with asyncio.timeout(PATIENCE_SECONDS):
        return [await connection.getReceivers()[track].track.recv() for _ in range(5)]


async def until_hung_up(connection):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while connection.getReceivers()[0].transport.state != "closed":  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    await connection.close()


class Follower:
    """Keeps what a subscriber's socket brings."""

    def __init__(self, socket):
        self.socket, self.events = socket, []

    async def until(self, **wanted):
        while True:
            text = await asyncio.to_thread(self.socket.recv, PATIENCE_SECONDS)
            self.events.append(event := json.loads(text))
            if wanted.items() <= {**event, "error": event.get("error", {}).get("code")}.items():
                return event
