"""Sends a video file to mien as a meeting bot would: in real time, as JPEG and PCM.

python bot.py ws://127.0.0.1:8000/v1/sessions/SESSION_ID/media CALLER_TOKEN call.mp4
"""

import heapq
import json
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import av
import cv2
from websockets import ConnectionClosed
from websockets.sync.client import connect

URL, TOKEN, FILE = sys.argv[1:] if len(sys.argv) == 4 else sys.exit(__doc__)


def pictures() -> Iterator[tuple[float, bytes, bytes]]:
    for frame in av.open(FILE).decode(video=0):
        yield frame.time, b"v", cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"))[1].tobytes()


def sounds() -> Iterator[tuple[float, bytes, bytes]]:
    resampler = av.AudioResampler("s16", "mono", 16_000)
    for frame in av.open(FILE).decode(audio=0):
        yield from ((x.time, b"a", x.to_ndarray().tobytes()) for x in resampler.resample(frame))


with connect(URL) as socket:
    socket.send(json.dumps({"token": TOKEN, "video": "jpeg"}))
    if "error" in (answer := json.loads(socket.recv())):
        sys.exit(answer["error"]["message"])
    start = None
    with suppress(ConnectionClosed):
        for seconds, kind, data in heapq.merge(pictures(), sounds()):
            start = start or time.monotonic() - seconds
            time.sleep(max(0, start + seconds - time.monotonic()))
            socket.send(struct.pack("!cd", kind, seconds) + data)
        sys.exit()
    with suppress(ConnectionClosed):
        for message in socket:  # what mien said before it hung up
            print(message, file=sys.stderr)
    sys.exit(f"mien closed the socket with the code {socket.close_code}.")
