"""Plays a file into a peer connection, in real time, as a camera and a microphone would."""

import asyncio
import time
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, TypeAlias, get_args

import av
from aiortc import MediaStreamTrack, RTCPeerConnection
from aiortc.codecs import vpx
from aiortc.mediastreams import MediaStreamError

from server.webrtc.sdp import START_KILOBITS
from streaming.alignment import Kind
from streaming.file_source import MediaFile
from streaming.media import PictureMaker

VIDEO_RATE = 90_000
WAITING_FRAMES = 10
CAMERA_SIDE = 1280  # more would be slow to encode

Sendable: TypeAlias = "av.AudioFrame | av.VideoFrame | av.Packet[Any]"

vpx.DEFAULT_BITRATE = START_KILOBITS * 1000  # as a browser does on mien's answer


class _Track(MediaStreamTrack):
    def __init__(self, kind: Kind, waiting_frames: int) -> None:
        super().__init__()
        self.kind = kind
        self.wanted = asyncio.Event()
        self.frames: asyncio.Queue[Sendable] = asyncio.Queue(waiting_frames)

    async def recv(self) -> Sendable:
        if self.readyState != "live":
            raise MediaStreamError
        self.wanted.set()
        return await self.frames.get()


class Tracks:
    """One of sound and one of picture, added to a connection."""

    def __init__(self, connection: RTCPeerConnection, waiting_frames: int) -> None:
        self.connection = connection
        self._tracks = {kind: _Track(kind, waiting_frames) for kind in get_args(Kind)}
        for track in self._tracks.values():
            connection.addTransceiver(track, "sendonly")

    async def until_connected(self) -> None:
        for track in self._tracks.values():
            await track.wanted.wait()

    def send(self, kind: Kind, frame: Sendable) -> None:
        if not self._tracks[kind].frames.full():  # like a camera, it never waits for an encoder
            self._tracks[kind].frames.put_nowait(frame)


class Playback(Tracks):
    def __init__(self, file: MediaFile, connection: RTCPeerConnection) -> None:
        super().__init__(connection, WAITING_FRAMES)
        self._file = file

    async def play(self) -> None:
        began = time.monotonic()
        for at, frame in as_camera_gives(self._file):
            await asyncio.sleep(began + at - time.monotonic())
            self.send("video" if isinstance(frame, av.VideoFrame) else "audio", frame)


def as_camera_gives(file: MediaFile) -> Iterator[tuple[float, av.AudioFrame | av.VideoFrame]]:
    """Upright pictures, and sound in Opus's frames, each with its time."""
    pictures, resampler = (
        PictureMaker(CAMERA_SIDE),
        av.AudioResampler("s16", "stereo", 48_000, frame_size=960, threads=1),
    )
    for media in file:
        if isinstance(media.frame, av.VideoFrame):
            picture = pictures.convert(media.frame, media.pixel_aspect)
            upright = av.VideoFrame.from_ndarray(picture, "rgb24")
            upright.pts, upright.time_base = round(media.time * VIDEO_RATE), Fraction(1, VIDEO_RATE)
            yield media.time, upright
        else:
            yield from ((media.time, frame) for frame in resampler.resample(media.frame))
