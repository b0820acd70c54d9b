"""Requests that no HTTP library would leave unfinished, and a caller who is hung up on."""

import asyncio
import http.client
import json
import socket
import threading
from contextlib import contextmanager, suppress

from server.webrtc.link import new_connection
from server.webrtc.playback import Playback
from streaming.file_source import MediaFile
from tests.server.calling import negotiate
from tests.support import PATIENCE_SECONDS

MULTIPART = "multipart/form-data; boundary=x"
FILE_PART = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'


def dial(server):
    url = server.http.base_url
    return socket.create_connection((url.host, url.port), PATIENCE_SECONDS)


def begin(server, request="POST /v1/profiles", kind=MULTIPART, length=None, token=None):
    """Sends only the headers. With no length, the body is to come in chunks."""
    size = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    lines = f"{request} HTTP/1.1", "Host: mien", f"Content-Type: {kind}", size
    connection = dial(server)
    connection.sendall(
        "\r\n".join([*lines, f"Authorization: Bearer {token or server.key}\r\n\r\n"]).encode()
    )
    return connection


def send_chunk(connection, content):
    connection.sendall(b"%x\r\n%b\r\n" % (len(content), content))


def refusal(connection):
    with connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, json.load(response)["error"]["code"]


@contextmanager
def on_call(server, session, video):
    """Plays in the background, whatever becomes of the server. Gives the peer connection."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def connect():
        playback = Playback(MediaFile(video), connection := new_connection())
        await negotiate(server, session, connection)
        await playback.until_connected()
        return connection, asyncio.create_task(playback.play())

    async def hang_up():
        playing.cancel()
        with suppress(ConnectionError):
            await connection.close()

    connection, playing = asyncio.run_coroutine_threadsafe(connect(), loop).result(PATIENCE_SECONDS)
    try:
        yield connection
    finally:
        asyncio.run_coroutine_threadsafe(hang_up(), loop).result(PATIENCE_SECONDS)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def until_scored(socket):
    """The events up to the first score."""
    events = [json.loads(socket.recv(PATIENCE_SECONDS))]
    while events[-1]["type"] != "score":
        events.append(json.loads(socket.recv(PATIENCE_SECONDS)))
    return events
